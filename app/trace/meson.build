# SPDX-License-Identifier: BSD-3-Clause
sources = files('analysis.c', 'findings.c', 'flow.c', 'handshake.c', 'handshake_outcome.c',
                'history.c', 'phrase.c', 'recovery.c', 'sequence.c', 'series.c', 'read/copies.c',
                'read/frame.c', 'read/reader.c', 'report/report.c')
deps = [wire_dep, cm_dep, jansson, libpcap, zlib]
