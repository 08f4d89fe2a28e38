# SPDX-License-Identifier: BSD-3-Clause
lib_includes = include_directories('.')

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
    'trace',
]

foreach name : libraries
    subdir(name)
    archive = static_library(name, sources, dependencies: deps, include_directories: lib_includes)
    set_variable(name + '_dep', declare_dependency(link_with: archive, dependencies: deps,
                                                   include_directories: lib_includes))
endforeach

subdir('trace/replay')
