# SPDX-License-Identifier: BSD-3-Clause
sim_dep = declare_dependency(
    link_with: static_library('sim', 'fabric.c', 'flow.c', 'node.c', 'talk.c',
                              include_directories: test_includes,
                              dependencies: [cmocka, transport_dep, port_dep]),
    dependencies: [cmocka, transport_dep, port_dep], include_directories: test_includes)

foreach name : ['incast', 'requester', 'responder', 'scenario']
    test(name, executable(name + '_test', name + '_test.c', dependencies: sim_dep), suite: 'sim',
         timeout: 300)
endforeach
