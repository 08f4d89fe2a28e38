# SPDX-License-Identifier: BSD-3-Clause

uroced = executable('uroced', 'help.c', 'main.c', 'output.c',
                    dependencies: [engine_dep, libsystemd],
                    c_args: '-DDEFAULT_CONFIG="@0@"'.format(default_config), install: true)
