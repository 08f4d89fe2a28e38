# SPDX-License-Identifier: BSD-3-Clause
sources = files('address.c', 'build.c', 'ecn.c', 'icrc.c', 'icrc_field.c', 'ip_id.c', 'opcode.c',
                'parse.c')
deps = [crc_dep]
