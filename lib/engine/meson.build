# SPDX-License-Identifier: BSD-3-Clause
sources = files('address.c', 'channel.c', 'client.c', 'device.c', 'engine.c', 'gsi.c', 'listener.c',
                'memory.c', 'multicast.c', 'object.c', 'queue_pair.c', 'queues.c', 'requests.c',
                'station.c', 'status.c', 'sysfs.c', 'wheel.c', 'worker.c')
deps = [wire_dep, abi_dep, mem_dep, transport_dep, port_dep, dpdk, jansson, libevent, threads]
