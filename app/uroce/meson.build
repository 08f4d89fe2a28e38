# SPDX-License-Identifier: BSD-3-Clause

# uroce finds its libraries from where it stands, so that an installed tree can be moved.
bin_to_dropins = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
                             '--relative-to', get_option('prefix') / get_option('bindir'),
                             get_option('prefix') / dropin_dir, check: true).stdout().strip()

uroce = executable(
    'uroce',
    files('cli.c', 'dropins.c', 'main.c', 'private_daemon.c', 'program.c', 'run.c', 'status.c'),
    c_args: '-DBIN_TO_DROPINS="@0@"'.format(bin_to_dropins),
    dependencies: [client_dep, jansson],
    install: true)
