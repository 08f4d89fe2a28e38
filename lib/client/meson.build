# SPDX-License-Identifier: BSD-3-Clause
sources = files('cq.c', 'dm.c', 'events.c', 'flush.c', 'payload.c', 'pd.c', 'poll.c', 'qp.c',
                'region.c', 'send.c', 'srq.c', 'xrcd.c',
                'connection/cm.c', 'connection/connection.c', 'connection/embed.c',
                'connection/refusal.c',
                'device/context.c', 'device/event_pipe.c', 'device/event_source.c',
                'device/query.c', 'memory/backing.c', 'memory/hooks.c', 'memory/interval_tree.c',
                'memory/maps.c', 'memory/pager.c', 'memory/patch.c', 'memory/populate.c',
                'memory/shm_pool.c', 'memory/staging.c', 'memory/watch.c', 'queue/doorbell.c',
                'queue/outstanding.c', 'queue/work_queue.c')
deps = [abi_dep, threads]
