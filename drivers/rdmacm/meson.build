# SPDX-License-Identifier: BSD-3-Clause
rdmacm_exports = meson.current_source_dir() / 'librdmacm.map'

librdmacm = shared_library(
    'rdmacm',
    files('address.c', 'addrinfo.c', 'connect.c', 'endpoint.c', 'event.c', 'id.c', 'multicast.c',
          'qp.c', 'rsocket.c', 'session.c'),
    dependencies: client_dep,
    link_with: libibverbs,
    link_args: ['-Wl,--version-script=' + rdmacm_exports, '-Wl,-z,nodelete'],
    link_depends: rdmacm_exports,
    soversion: '1',
    install: true,
    install_dir: dropin_dir,
    install_rpath: '$ORIGIN')

install_headers('uroce/rdma_cma.h', subdir: 'uroce')

librdmacm_dep = declare_dependency(link_with: [librdmacm, libibverbs],
                                   include_directories: include_directories('.'))
