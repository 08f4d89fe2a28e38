# SPDX-License-Identifier: BSD-3-Clause

# NAME_test.c, and what it links.
unit_tests = {
    'captures': [wire_dep, recording_dep],
    'cm': [cm_dep],
    'cm_mad': [cm_dep, recording_dep],
    'crc32': [wire_dep, threads, dependency('zlib')],
    'impair': [port_dep],
    'port': [port_dep],
    'wheel': [engine_dep],
    'wire': [wire_dep],
}

foreach name, deps : unit_tests
    program = executable(name + '_test', name + '_test.c', dependencies: [cmocka, deps],
                         include_directories: test_includes)
    test(name, program, suite: 'unit', timeout: 120)
endforeach
