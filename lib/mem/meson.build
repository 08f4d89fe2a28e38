# SPDX-License-Identifier: BSD-3-Clause
sources = files('address_space.c', 'denial.c', 'directory.c', 'keys.c', 'mapping.c', 'pager.c',
                'sgl.c', 'source.c', 'window.c', 'writer.c')
deps = [abi_dep, dpdk]
