# SPDX-License-Identifier: BSD-3-Clause
sources = files('address.c', 'capture.c', 'channel.c', 'client.c', 'context.c', 'control.c',
                'device.c', 'impair.c', 'memory.c', 'multicast.c', 'object.c', 'queue_pair.c',
                'queues.c', 'quota.c', 'xrc/domain.c', 'xrc/srq.c', 'xrc/target.c')
deps = [datapath_dep, port_dep]
