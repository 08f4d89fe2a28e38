# SPDX-License-Identifier: BSD-3-Clause

# Apart from the rest of lib/trace, so that `uroce` itself need not load DPDK.
replay_deps = [trace_dep, transport_dep, cm_dep, port_dep]
replay_dep = declare_dependency(
    dependencies: replay_deps,
    link_with: static_library(
        'replay',
        files('as_manager.c', 'as_receiver.c', 'as_requester.c', 'as_responder.c', 'compare.c',
              'conversation.c', 'grants.c', 'grouping.c', 'host.c', 'losses.c',
              'machine.c', 'play.c', 'playback.c', 'record.c', 'recording.c', 'responses.c',
              'stream.c', 'verdict.c'),
        dependencies: replay_deps))
