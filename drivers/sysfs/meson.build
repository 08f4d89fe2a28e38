# SPDX-License-Identifier: BSD-3-Clause
sysfs_shim = shared_library(
    'uroce-sysfs',
    files('redirect.c', 'shim.c', 'walk.c'),
    gnu_symbol_visibility: 'hidden',
    dependencies: client_dep,
    link_args: '-Wl,--exclude-libs=ALL',
    install: true,
    install_dir: dropin_dir)
