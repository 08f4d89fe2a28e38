# SPDX-License-Identifier: BSD-3-Clause
exports = custom_target(input: 'librdmacm.exports', output: exports_output,
                        command: exports_command)

librdmacm = shared_library(
    'rdmacm',
    files('address.c', 'addrinfo.c', 'connect.c', 'endpoint.c', 'event.c', 'id.c', 'multicast.c',
          'qp.c', 'session.c'),
    rsocket_sources,
    exports[1],
    dependencies: client_dep,
    link_with: libibverbs,
    link_args: ['-Wl,--version-script=' + exports[0].full_path(), '-Wl,--no-undefined-version',
                '-Wl,-z,nodelete'],
    link_depends: exports[0],
    soversion: '1',
    install: true,
    install_dir: dropin_dir,
    install_rpath: '$ORIGIN')

install_headers('uroce/rdma_cma.h', subdir: 'uroce')

librdmacm_dep = declare_dependency(link_with: [librdmacm, libibverbs],
                                   include_directories: include_directories('.'))
