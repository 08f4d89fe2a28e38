# SPDX-License-Identifier: BSD-3-Clause
sources = files('exposition.c', 'failures.c', 'metrics.c', 'stats.c', 'status.c', 'sysfs.c',
                'telemetry.c')
deps = [datapath_dep, cm_dep]
