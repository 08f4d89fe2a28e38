# SPDX-License-Identifier: BSD-3-Clause
sysfs_shim = shared_library(
    'uroce-sysfs',
    files('shim.c'),
    dependencies: client_dep,
    link_args: '-Wl,--exclude-libs=ALL',
    install: true,
    install_dir: dropin_dir)
