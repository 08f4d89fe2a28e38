# SPDX-License-Identifier: BSD-3-Clause
cc = meson.get_compiler('c')

add_project_arguments('-D_GNU_SOURCE', '-DUROCE_VERSION="@0@"'.format(meson.project_version()),
                      '-Wshadow', '-Wmissing-prototypes', '-Wvla', '-fno-semantic-interposition',
                      language: 'c')

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
isal = dependency('libisal')
jansson = dependency('jansson')
libevent = declare_dependency(dependencies: [dependency('libevent_core'),
                                             dependency('libevent_extra')])
libmnl = dependency('libmnl')
libpcap = dependency('libpcap')
libsystemd = dependency('libsystemd')
threads = dependency('threads')
zlib = dependency('zlib')

# We replace rdma-core's libraries, so only their headers are wanted.
system_verbs = dependency('libibverbs')
verbs_headers = system_verbs.partial_dependency(compile_args: true, includes: true)

# The drop-in libraries stay off the loader's path: only `uroce run` brings them in.
dropin_dir = get_option('libdir') / 'uroce'
