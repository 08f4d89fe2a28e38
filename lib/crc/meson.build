# SPDX-License-Identifier: BSD-3-Clause
sources = files('crc32.c', 'crc32_vector.c', 'crc32_wide.c')
deps = [isal]
