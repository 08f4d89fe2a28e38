# SPDX-License-Identifier: BSD-3-Clause
sources = files('as_manager.c', 'as_receiver.c', 'as_requester.c', 'as_responder.c', 'compare.c',
                'conversation.c', 'grants.c', 'grouping.c', 'host.c', 'losses.c', 'machine.c',
                'play.c', 'playback.c', 'record.c', 'recording.c', 'responses.c', 'stream.c',
                'verdict.c')
deps = [trace_dep, transport_dep, cm_dep, port_dep]
