# SPDX-License-Identifier: BSD-3-Clause
sources = files('access.c', 'address_space.c', 'batch.c', 'id_table.c', 'keys.c', 'mapping.c',
                'pager.c', 'sgl.c', 'source.c', 'window.c', 'writer.c')
deps = [abi_dep, base_dep, dpdk]
