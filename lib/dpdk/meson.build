# SPDX-License-Identifier: BSD-3-Clause
sources = files('eal.c', 'eal_log.c', 'pci.c', 'vmbus.c')
deps = [abi_dep, base_dep, dpdk, threads]
