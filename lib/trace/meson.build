# SPDX-License-Identifier: BSD-3-Clause
sources = files('frame.c', 'reader.c')
deps = [wire_dep, libpcap, zlib]
