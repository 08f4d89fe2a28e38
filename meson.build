# SPDX-License-Identifier: BSD-3-Clause
project('uroce', 'c',
        version: '0.1.0',
        license: 'BSD-3-Clause',
        meson_version: '>= 1.0',
        default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2',
                          'b_lundef=false'])

subdir('config')

lib_includes = include_directories('lib', 'drivers', 'app')
# Where <uroce/...> is before it is installed.
public_headers = declare_dependency(include_directories: include_directories('lib/api', 'lib/am'))

# Lowest layer first. Each folder sets `sources` and `deps`, and becomes `<name>_dep`.
libraries = [
    'lib/abi', 'lib/base', 'lib/crc', 'lib/wire', 'lib/dpdk', 'lib/mem', 'lib/transport', 'lib/cm',
    'lib/net', 'drivers/port',
    'lib/datapath', 'lib/control', 'lib/control/cma', 'lib/observe', 'lib/engine',
    'lib/client', 'lib/api', 'lib/am',
    'app/trace', 'app/cli', 'app/playback',
]
foreach folder : libraries
    subdir(folder)
    name = folder.split('/')[-1]
    archive = static_library(name, sources, dependencies: deps, include_directories: lib_includes)
    set_variable(name + '_dep', declare_dependency(link_with: archive, dependencies: deps,
                                                   include_directories: lib_includes))
    set_variable(name + '_objects', archive.extract_all_objects(recursive: false))
endforeach

subdir('lib')
subdir('drivers')
subdir('app')
subdir('doc')
if get_option('tests')
    subdir('test')
endif
