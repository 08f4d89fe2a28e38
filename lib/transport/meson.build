# SPDX-License-Identifier: BSD-3-Clause
sources = files('ack.c', 'congestion.c', 'context.c', 'counters.c', 'cq.c', 'cwnd.c', 'datagram.c',
                'dcqcn.c', 'delivery.c', 'execute.c', 'failure.c', 'frame.c', 'path.c', 'peer.c',
                'pools.c', 'qp.c', 'qp_state.c', 'recv_queue.c', 'reorder.c', 'replay.c',
                'requester.c', 'responder.c', 'response.c', 'retry.c', 'sack.c', 'scoreboard.c',
                'send_queue.c')
deps = [base_dep, wire_dep, abi_dep, mem_dep, dpdk]
