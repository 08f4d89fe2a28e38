# SPDX-License-Identifier: BSD-3-Clause
sources = files('burst.c', 'derived.c', 'gids.c', 'host_if.c', 'interface.c', 'multicast.c',
                'netlink.c', 'port.c', 'resolve.c', 'route.c', 'udp_owner.c')
deps = [base_dep, wire_dep, abi_dep, dpdk, libevent, libmnl, threads]
