# SPDX-License-Identifier: BSD-3-Clause
sources = files('directory.c', 'keys.c', 'mapping.c', 'sgl.c', 'source.c', 'space.c', 'window.c',
                'writer.c', 'denial.c', 'pager.c')
deps = [abi_dep, dpdk]
