# SPDX-License-Identifier: BSD-3-Clause
sources = files('address.c', 'channel.c', 'connect.c', 'id.c', 'ports.c', 'resolve.c', 'service.c',
                'session.c', 'status.c')
deps = [datapath_dep, cm_dep]
