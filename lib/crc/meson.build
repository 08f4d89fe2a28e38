# SPDX-License-Identifier: BSD-3-Clause
sources = files('crc32.c', 'crc32_vector.c')
deps = [isal]
