# SPDX-License-Identifier: BSD-3-Clause
sources = files('ack.c', 'answer.c', 'congestion.c', 'counters.c', 'cq.c', 'datagram.c', 'dcqcn.c',
                'delivery.c', 'execute.c', 'frame.c', 'kept.c', 'lane.c', 'path.c', 'pools.c', 'qp.c',
                'qp_state.c', 'recv_queue.c', 'replay.c', 'requester.c', 'responder.c', 'retry.c',
                'send_queue.c', 'stock.c', 'failure.c', 'cwnd.c', 'peer.c', 'sack.c',
                'scoreboard.c')
deps = [wire_dep, abi_dep, mem_dep, dpdk]
