# SPDX-License-Identifier: BSD-3-Clause
sources = files('address.c', 'build.c', 'crc32.c', 'crc32_vector.c', 'ecn.c', 'icrc.c',
                'opcode.c', 'parse.c')
deps = [isal]
