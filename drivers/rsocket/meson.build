# SPDX-License-Identifier: BSD-3-Clause
# Part of librdmacm, as in rdma-core.
rsocket_sources = files(
    'core/address.c', 'core/endpoint.c', 'core/socket.c', 'core/transfer.c', 'core/wait.c',
    'stream/connection.c', 'stream/iomap.c', 'stream/service.c', 'stream/setup.c',
    'stream/state.c', 'stream/stream.c',
    'datagram/datagram.c', 'datagram/peers.c', 'datagram/ud.c',
    'io.c', 'lifetime.c', 'options.c', 'poll.c')
