# SPDX-License-Identifier: BSD-3-Clause
sources = files('arena.c', 'backing.c', 'cm.c', 'connection.c', 'context.c', 'cq.c', 'doorbell.c',
                'embed.c', 'event_pipe.c', 'events.c', 'flush.c', 'interval_tree.c', 'maps.c',
                'memory_hooks.c', 'outstanding.c', 'pager.c', 'patch.c', 'pd.c', 'poll.c',
                'populate.c', 'qp.c', 'query.c', 'region.c', 'send.c', 'srq.c', 'sysfs.c',
                'watch.c', 'work_queue.c')
deps = [abi_dep, threads]
