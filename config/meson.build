# SPDX-License-Identifier: BSD-3-Clause
cc = meson.get_compiler('c')

add_project_arguments('-D_GNU_SOURCE', '-DUROCE_VERSION="@0@"'.format(meson.project_version()),
                      '-Wshadow', '-Wmissing-prototypes', '-Wvla', '-fno-semantic-interposition',
                      language: 'c')

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
isal = dependency('libisal')
jansson = dependency('jansson')
libarchive = dependency('libarchive')
# Only its <bsd/sys/tree.h> is used, which is all macros.
libbsd = dependency('libbsd').partial_dependency(compile_args: true, includes: true)
libevent = declare_dependency(dependencies: [dependency('libevent_core'),
                                             dependency('libevent_extra')])
libmnl = dependency('libmnl')
libpcap = dependency('libpcap')
libsystemd = dependency('libsystemd')
threads = dependency('threads')
zlib = dependency('zlib')
cc.has_header('valgrind/memcheck.h', required: true)

# We replace rdma-core's libraries, so only their headers are wanted.
system_verbs = dependency('libibverbs')
verbs_headers = system_verbs.partial_dependency(compile_args: true, includes: true)

# The drop-in libraries stay off the loader's path: only `uroce run` brings them in.
dropin_dir = get_option('libdir') / 'uroce'

default_config = get_option('prefix') / get_option('sysconfdir') / 'uroce/uroced.conf'
configure_file(input: 'uroced.service.in', output: 'uroced.service',
               configuration: {'bindir': get_option('prefix') / get_option('bindir')},
               install_dir: get_option('systemd_unit_dir'))
install_data('uroce.sysusers', rename: 'uroce.conf', install_dir: 'lib/sysusers.d')

# Not install_data(), which would overwrite what the operator has written.
meson.add_install_script('sh', '-c', 'test -e "$DESTDIR$2" || install -D -m 644 "$1" "$DESTDIR$2"',
                         'sh', files('uroced.conf'), default_config, install_tag: 'configuration')
