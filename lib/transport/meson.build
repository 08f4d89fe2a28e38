# SPDX-License-Identifier: BSD-3-Clause
# Lowest folder first: transport.h says what each is for.
sources = files(
    'core/frame.c', 'core/path.c', 'core/pools.c',
    'congestion/cwnd.c', 'congestion/dcqcn.c', 'congestion/peer.c', 'congestion/rate.c',
    'queue/cq.c', 'queue/recv_queue.c', 'queue/reorder.c', 'queue/replay.c', 'queue/send_queue.c',
    'qp/completion.c', 'qp/error.c', 'qp/failure.c', 'qp/send_wqe.c', 'qp/xrc.c',
    'requester/ack.c', 'requester/datagram.c', 'requester/requester.c', 'requester/resend.c',
    'requester/retry.c', 'requester/scoreboard.c',
    'responder/cnp.c', 'responder/datagram.c', 'responder/delivery.c', 'responder/execute.c',
    'responder/responder.c', 'responder/response.c', 'responder/sack.c',
    'modify_qp.c', 'qp.c', 'transport.c',
)
deps = [abi_dep, base_dep, crc_dep, wire_dep, mem_dep, dpdk]
