# SPDX-License-Identifier: BSD-3-Clause
sources = files('as_manager.c', 'as_receiver.c', 'as_requester.c', 'as_responder.c', 'compare.c',
                'grants.c', 'host.c', 'machine.c', 'play.c', 'playback.c', 'responses.c',
                'verdict.c', 'learn/conversation.c', 'learn/grouping.c', 'learn/losses.c',
                'learn/record.c', 'learn/recording.c', 'learn/stream.c')
deps = [trace_dep, transport_dep, cm_dep, dpdk_dep]
