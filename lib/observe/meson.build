# SPDX-License-Identifier: BSD-3-Clause
sources = files('exposition.c', 'failures.c', 'metrics.c', 'pairing.c', 'refusals.c', 'runs.c',
                'stats.c', 'status.c', 'sysfs.c', 'sysfs_counters.c', 'telemetry.c')
deps = [cma_dep, jansson, libevent]
