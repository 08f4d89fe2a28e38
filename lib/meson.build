# SPDX-License-Identifier: BSD-3-Clause
lib_includes = include_directories('.')

# Where <uroce/...> is before it is installed.
public_headers = declare_dependency(include_directories: include_directories('client', 'am'))

# Lowest layer first. Each folder sets `sources` and `deps`, and becomes `<name>_dep`.
libraries = [
    'wire',
    'abi',
    'mem',
    'transport',
    'cm',
    'port',
    'engine',
    'client',
    'am',
    'trace',
]

foreach name : libraries
    subdir(name)
    archive = static_library(name, sources, dependencies: deps, include_directories: lib_includes)
    set_variable(name + '_dep', declare_dependency(link_with: archive, dependencies: deps,
                                                   include_directories: lib_includes))
    set_variable(name + '_objects', archive.extract_all_objects(recursive: false))
endforeach

subdir('embed')
subdir('trace/replay')

liburoce_exports = meson.current_source_dir() / 'liburoce.map'
liburoce = shared_library(
    'uroce',
    objects: [client_objects, am_objects],
    dependencies: [abi_dep, threads],
    # Fork handlers outlive a dlclose().
    link_args: ['-Wl,--version-script=' + liburoce_exports, '-Wl,-z,nodelete'],
    link_depends: liburoce_exports,
    soversion: '1',
    install: true)
liburoce_dep = declare_dependency(link_with: liburoce, dependencies: public_headers)

install_headers('client/uroce/uroce.h', 'am/uroce/am.h', subdir: 'uroce')
import('pkgconfig').generate(name: 'uroce', description: 'RDMA connections and active messages',
                             libraries: ['-L${libdir}', '-luroce'])
