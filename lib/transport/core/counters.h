/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device's counters. To add one, add a line here and call transport_count(transport,
 * COUNTER_name) where it happens. The status, metrics and telemetry then report it.
 */
#pragma once

#define COUNTERS(X)                                                                              \
	X(rx_packets, "Frames received")                                                         \
	X(rx_bytes, "Bytes of the frames received")                                              \
	X(tx_packets, "Frames sent")                                                             \
	X(tx_bytes, "Bytes of the frames sent")                                                  \
	X(tx_copied_bytes, "Payload bytes copied into frames")                                   \
	X(tx_referenced_bytes, "Payload bytes that frames only referred to")                     \
	X(rx_redirected, "Frames handed to another worker, which owns their QP")                 \
	X(tx_redirected, "Frames handed to another worker, which has a queue of the port")       \
	X(qp_moves, "Times that a QP moved to the worker that its packets reach")                \
	X(retransmits, "Packets sent again")                                                     \
	X(probes, "Packets sent again because the probe timer ran out")                          \
	X(repairs, "Gaps for which only the missing packets were sent again")                    \
	X(rewinds, "Times that all outstanding packets were to be sent again")                   \
	X(timeouts, "Acknowledgement timeouts")                                                  \
	X(window_waits, "Times that a QP waited for room in its congestion window")              \
	X(window_cuts, "Times that loss made a congestion window smaller")                       \
	X(rx_not_roce, "Dropped: not UDP to port 4791")                                          \
	X(rx_truncated, "Dropped: shorter than its headers say")                                 \
	X(rx_bad_ip, "Dropped: IP options, a fragment, or lengths that disagree")                \
	X(rx_bad_ip_checksum, "Dropped: wrong IPv4 header checksum")                             \
	X(rx_bad_version, "Dropped: unknown transport version")                                  \
	X(rx_bad_icrc, "Dropped: wrong ICRC")                                                    \
	X(rx_unknown_opcode, "Refused: reserved or vendor opcode")                               \
	X(rx_bad_length, "Refused: the length does not suit the opcode or the path MTU")         \
	X(rx_wrong_address, "Dropped: for an address that is not ours")                          \
	X(rx_no_member, "Multicasts that no QP of a worker was attached to")                     \
	X(rx_unknown_qp, "Dropped: no such QP")                                                  \
	X(rx_wrong_state, "Dropped: the QP is not ready to receive")                             \
	X(rx_wrong_service, "Dropped: the opcode is for another type of QP")                     \
	X(rx_wrong_peer, "Dropped: not from the address that the QP is connected to")            \
	X(rx_bad_pkey, "Dropped: wrong partition key")                                           \
	X(rx_bad_qkey, "Dropped: wrong queue key")                                               \
	X(rx_queue_full, "Dropped: another thread's queue was full")                             \
	X(rx_ce_marks, "Packets that a switch had marked as congested")                          \
	X(rx_cnp, "Congestion notifications received")                                           \
	X(tx_cnp, "Congestion notifications sent")                                               \
	X(rx_duplicate, "Requests that had arrived before")                                      \
	X(rx_duplicate_forgotten,                                                                \
	  "Dropped: a duplicate READ or atomic that matches no saved answer")                    \
	X(rx_out_of_sequence, "Requests that came after a gap")                                  \
	X(rx_kept, "Requests after a gap that were kept rather than dropped")                    \
	X(rx_kept_used, "Kept requests that were used, and so not sent again")                   \
	X(rx_no_receive, "Refused: no receive request was posted")                               \
	X(rx_bad_opcode_sequence, "Refused: the opcode does not follow from the packet before")  \
	X(rx_operation_disabled, "Refused: the QP's access flags forbid the operation")          \
	X(rx_misaligned_atomic, "Refused: an atomic at an address that is no multiple of 8")     \
	X(rx_too_many_reads, "Refused: more READs and atomics than the QP can have outstanding") \
	X(rx_access_denied, "Refused: wrong key, domain, range or rights")                       \
	X(rx_bad_srq, "Refused: an XRC request for an SRQ that is not in the QP's domain")       \
	X(rx_bad_flush, "Refused: a FLUSH with a reserved placement type or selectivity level")  \
	X(rx_receive_too_short, "Refused: a message longer than its receive request")            \
	X(rx_bad_receive, "Refused: the receive request names memory that it may not write")     \
	X(rx_memory_gone, "Refused: registered memory was no longer mapped")                     \
	X(rx_page_fault, "Refused for now: the program was bringing the memory in")              \
	X(rx_stale_response, "Dropped: a response to nothing that is outstanding")               \
	X(rx_response_gap, "READ and atomic responses that came after a gap")                    \
	X(rx_bad_response, "Responses that did not suit their request")                          \
	X(rx_sequence_naks, "Sequence NAKs received")                                            \
	X(rx_rnr_naks, "RNR NAKs received")                                                      \
	X(rx_error_naks, "Other NAKs received")                                                  \
	X(rx_sacks, "Selective ACKs received")                                                   \
	X(tx_sacks, "Selective ACKs sent")                                                       \
	X(tx_sequence_naks, "Sequence NAKs sent")                                                \
	X(tx_rnr_naks, "RNR NAKs sent")                                                          \
	X(tx_error_naks, "Other NAKs sent")                                                      \
	X(tx_port_stalled, "Dropped: the port had taken no frame for half a second")             \
	X(tx_no_mbuf, "Times that sending had to wait for a buffer")                             \
	X(tx_page_fault, "Times that sending had to wait for the program to bring memory in")    \
	X(tx_deregistered,                                                                       \
	  "Frames dropped because their memory had been deregistered or unmapped")               \
	X(retries_exceeded, "Requests failed after their last retry")                            \
	X(rnr_retries_exceeded, "Requests failed after their last RNR retry")                    \
	X(bad_requests, "Send requests failed for their own opcode, length, key or address")     \
	X(corrupt_queues, "Times that a client's queue index made no sense")                     \
	X(cq_overruns, "Completions that found their queue full")                                \
	X(qp_errors, "QPs that a failure moved to the error state")

enum counter {
#define X(name, meaning) COUNTER_##name,
	COUNTERS(X)
#undef X
	COUNTER_COUNT
};

static inline const char *counter_name(enum counter counter)
{
#define X(name, meaning) #name,
	return (const char *const[]){COUNTERS(X)}[counter];
#undef X
}

static inline const char *counter_meaning(enum counter counter)
{
#define X(name, meaning) meaning,
	return (const char *const[]){COUNTERS(X)}[counter];
#undef X
}
