# SPDX-License-Identifier: BSD-3-Clause
sources = files('address.c', 'build.c', 'crc32.c', 'crc32_vector.c', 'ecn.c', 'icrc.c',
                'icrc_field.c', 'ip_id.c', 'opcode.c', 'parse.c')
deps = [isal]
