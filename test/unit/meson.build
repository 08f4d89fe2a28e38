# SPDX-License-Identifier: BSD-3-Clause

cm_world_dep = declare_dependency(dependencies: cm_dep, link_with: static_library(
    'cm_world', 'cm_world.c', dependencies: [cmocka, cm_dep], include_directories: test_includes))

# NAME_test.c, and what it links.
unit_tests = {
    'captures': [wire_dep, recording_dep],
    'cm_connect': [cm_world_dep],
    'cm_loss': [cm_world_dep],
    'cm_mad': [cm_dep, recording_dep],
    'cm_stray': [cm_world_dep],
    'cm_teardown': [cm_world_dep],
    'crc32': [wire_dep, threads, dependency('zlib')],
    'doorbell': [datapath_dep, threads],
    'holes': [client_dep],
    'impair': [port_dep],
    'ip_id': [wire_dep, dependency('zlib')],
    'linger': [engine_dep],
    'meter': [engine_dep],
    'patch': [client_dep],
    'port': [port_dep],
    'wheel': [engine_dep],
    'wire': [wire_dep],
}

foreach name, deps : unit_tests
    program = executable(name + '_test', name + '_test.c', dependencies: [cmocka, deps],
                         include_directories: test_includes)
    test(name, program, suite: 'unit', timeout: 120)
endforeach
