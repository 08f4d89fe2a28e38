# SPDX-License-Identifier: BSD-3-Clause
configure_file(input: 'uroced.service.in', output: 'uroced.service',
               configuration: {'bindir': get_option('prefix') / get_option('bindir')},
               install_dir: get_option('systemd_unit_dir'))
install_data('uroce.sysusers', rename: 'uroce.conf', install_dir: 'lib/sysusers.d')

# Not install_data(), which would overwrite what the operator has written.
meson.add_install_script('sh', '-c', 'test -e "$DESTDIR$2" || install -D -m 644 "$1" "$DESTDIR$2"',
                         'sh', files('uroced.conf'), default_config, install_tag: 'configuration')
