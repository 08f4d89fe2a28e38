# SPDX-License-Identifier: BSD-3-Clause
sources = files('analysis.c', 'contents.c', 'pauses.c', 'stalls.c', 'timeline.c',
                'connection/flow.c', 'connection/handshake.c', 'connection/handshake_outcome.c',
                'connection/history.c', 'connection/recovery.c', 'connection/reuse.c',
                'connection/sequence.c', 'connection/series.c',
                'read/copies.c', 'read/file.c', 'read/fragments.c', 'read/frame.c', 'read/ip.c',
                'read/paths.c', 'read/reader.c', 'read/sflow.c', 'read/source.c', 'read/train.c',
                'read/unwrap.c',
                'report/dump.c', 'report/network.c', 'report/report.c',
                'words/findings.c', 'words/phrase.c')
deps = [wire_dep, cm_dep, jansson, libarchive, libpcap, zlib]
