# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'arena.c',
    'cm.c',
    'connection.c',
    'context.c',
    'cq.c',
    'events.c',
    'native.c',
    'native_conn.c',
    'native_poll.c',
    'native_post.c',
    'pd.c',
    'poll.c',
    'populate.c',
    'qp.c',
    'query.c',
    'region.c',
    'send.c',
    'srq.c',
    'sysfs.c',
    'work_queue.c',
)
deps = [abi_dep, threads]
