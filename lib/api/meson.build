# SPDX-License-Identifier: BSD-3-Clause
sources = files('connection.c', 'native.c', 'poll.c', 'post.c')
deps = [client_dep, public_headers]
