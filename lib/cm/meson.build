# SPDX-License-Identifier: BSD-3-Clause
sources = files('active.c', 'connection.c', 'index.c', 'ip_service.c', 'mad.c', 'message.c',
                'passive.c', 'qp_attr.c', 'receive.c', 'teardown.c', 'timers.c')
deps = [wire_dep, abi_dep, libbsd]
