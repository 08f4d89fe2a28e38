# SPDX-License-Identifier: BSD-3-Clause
uroce_doctor = executable(
    'uroce-doctor',
    files('device.c', 'drops.c', 'main.c', 'path.c', 'report.c', 'rights.c'),
    c_args: '-DDEFAULT_CONFIG="@0@"'.format(default_config),
    dependencies: [cli_dep, engine_dep, api_dep],
    install: true,
    install_dir: helper_dir)
