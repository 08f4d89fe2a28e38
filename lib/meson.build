# SPDX-License-Identifier: BSD-3-Clause
subdir('embed')

liburoce_exports = meson.current_source_dir() / 'liburoce.map'
liburoce = shared_library(
    'uroce',
    objects: [client_objects, api_objects, am_objects],
    dependencies: [abi_dep, threads],
    # Fork handlers outlive a dlclose().
    link_args: ['-Wl,--version-script=' + liburoce_exports, '-Wl,-z,nodelete'],
    link_depends: liburoce_exports,
    soversion: '1',
    install: true)
liburoce_dep = declare_dependency(link_with: liburoce, dependencies: public_headers)

install_headers('api/uroce/uroce.h', 'am/uroce/am.h', subdir: 'uroce')
import('pkgconfig').generate(name: 'uroce', description: 'RDMA connections and active messages',
                             libraries: ['-L${libdir}', '-luroce'])
