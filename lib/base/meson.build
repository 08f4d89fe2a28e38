# SPDX-License-Identifier: BSD-3-Clause
sources = files('error.c', 'log.c', 'slab.c', 'text.c', 'wheel.c')
deps = [abi_dep, dpdk, libevent]
