# SPDX-License-Identifier: BSD-3-Clause
sources = files('burst.c', 'demux.c', 'driver.c', 'gids.c', 'host_if.c', 'interface.c',
                'multicast.c', 'netlink.c', 'port.c', 'resolve.c', 'route.c', 'socket.c',
                'static_addr.c')
deps = [base_dep, wire_dep, dpdk_dep, libevent, libmnl]
