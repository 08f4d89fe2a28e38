# SPDX-License-Identifier: BSD-3-Clause
sources = files('holes.c', 'home.c', 'message.c', 'shared_memory.c', 'threads.c', 'trust.c')
deps = [verbs_headers]
