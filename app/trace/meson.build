# SPDX-License-Identifier: BSD-3-Clause
sources = files('analysis.c', 'copies.c', 'findings.c', 'flow.c', 'frame.c', 'handshake.c',
                'handshake_outcome.c', 'history.c', 'phrase.c', 'reader.c', 'recovery.c',
                'report.c', 'sequence.c', 'series.c')
deps = [wire_dep, cm_dep, jansson, libpcap, zlib]
