# SPDX-License-Identifier: BSD-3-Clause
sources = files('channel.c', 'cma.c', 'connect.c', 'endpoint.c', 'id.c', 'ports.c', 'resolve.c',
                'session.c', 'status.c')
deps = [datapath_dep, cm_dep]
