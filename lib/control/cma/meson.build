# SPDX-License-Identifier: BSD-3-Clause
sources = files('channel.c', 'cma.c', 'connect.c', 'endpoint.c', 'id.c', 'ports.c', 'requests.c',
                'resolve.c', 'session.c')
deps = [control_dep, cm_dep, libevent]
