# SPDX-License-Identifier: BSD-3-Clause
sources = files('dma.c', 'doorbell.c', 'gsi.c', 'migration.c', 'port_queue.c', 'receive.c',
                'transmit.c', 'wait.c', 'worker.c')
deps = [transport_dep, net_dep]
