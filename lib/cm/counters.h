/* SPDX-License-Identifier: BSD-3-Clause */
/* What a connection manager counts. */
#pragma once

#include <stdint.h>

#define CM_COUNTERS(X)                                                                    \
	X(rx_messages, "MADs that arrived on QP 1")                                       \
	X(tx_messages, "MADs sent, repeats included")                                     \
	X(established, "connections that came up")                                        \
	X(retries, "messages sent again for want of an answer")                           \
	X(timeouts, "messages that were never answered")                                  \
	X(rx_duplicate, "messages that had arrived before")                               \
	X(rx_bad_length, "MADs that were not 256 bytes long")                             \
	X(rx_other_class, "MADs for another manager")                                     \
	X(rx_bad_version, "MADs of another version")                                      \
	X(rx_unknown_kind, "methods and attributes that we lack, such as LAP")            \
	X(rx_unknown_id, "messages for no connection with their sender")                  \
	X(rx_wrong_state, "messages that their connection could not take just then")      \
	X(rx_no_listener, "requests that nobody listened for")                            \
	X(rx_backlog_full, "requests dropped because too many waited for their listener") \
	X(rx_no_resources, "requests dropped for want of memory or ids")                  \
	X(rx_bad_transport, "requests for a transport other than RC and UC")              \
	X(rx_bad_gid, "requests whose GIDs were not their packet's addresses")            \
	X(rx_bad_mtu, "requests for an MTU that the port lacks")                          \
	X(rx_stale, "messages that offered a QP that was still connected")

struct cm_counters {
#define X(name, meaning) uint64_t name;
	CM_COUNTERS(X)
#undef X
};
