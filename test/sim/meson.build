# SPDX-License-Identifier: BSD-3-Clause
sim_deps = [cmocka, transport_dep, cm_dep, port_dep]
sim_library = static_library('sim', 'fabric.c', 'flow.c', 'handshake.c', 'node.c', 'talk.c',
                             include_directories: test_includes, dependencies: sim_deps)
sim_dep = declare_dependency(link_with: sim_library, dependencies: sim_deps,
                             include_directories: test_includes)

foreach name : ['batch', 'failure', 'incast', 'notify', 'requester', 'responder', 'scenario',
                'unasked', 'window', 'flush', 'xrc']
    program = executable(name + '_test', name + '_test.c', 'spare_slabs.c', dependencies: sim_dep,
                         link_args: '-Wl,--wrap=slab_init,--wrap=slab_fini')
    test(name, program, suite: 'sim', timeout: 300)
endforeach
