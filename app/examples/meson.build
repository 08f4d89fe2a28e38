# SPDX-License-Identifier: BSD-3-Clause
examples = []
foreach name : ['write_server', 'write_client', 'am_server', 'am_client']
    examples += executable(name, name + '.c', dependencies: liburoce_dep)
    install_data(name + '.c', install_dir: get_option('datadir') / 'doc/uroce/examples')
endforeach

examples += executable('dpdk_server', 'dpdk_server.c',
                       dependencies: [liburoce_dep, liburoce_dpdk_dep])
install_data('dpdk_server.c', install_dir: get_option('datadir') / 'doc/uroce/examples')
