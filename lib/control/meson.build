# SPDX-License-Identifier: BSD-3-Clause
sources = files('account.c', 'address.c', 'capture.c', 'channel.c', 'client.c', 'device.c',
                'impair.c', 'listener.c', 'memory.c', 'multicast.c', 'object.c', 'postpone.c',
                'queue_pair.c', 'queues.c', 'requests.c')
deps = [datapath_dep, cm_dep]
