# SPDX-License-Identifier: BSD-3-Clause
sources = files('am.c', 'frame.c', 'peer.c', 'pool.c', 'receive.c', 'send.c')
deps = [api_dep]
