# SPDX-License-Identifier: BSD-3-Clause
recording_dep = declare_dependency(link_with: static_library(
    'recording', 'recording.c', dependencies: [cmocka, dependency('libpcap')],
    c_args: '-DPCAPS_DIR="@0@"'.format(meson.project_source_root() / 'pcaps'),
    include_directories: test_includes))

peer_dep = declare_dependency(
    link_with: static_library('peer', 'peer.c', include_directories: test_includes,
                              dependencies: system_verbs),
    include_directories: test_includes, dependencies: system_verbs)
