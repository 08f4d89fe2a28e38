# SPDX-License-Identifier: BSD-3-Clause
executable('crc_bench', 'crc_bench.c', dependencies: wire_dep)
am_bench = executable('am_bench', 'am_bench.c', dependencies: liburoce_dep)
