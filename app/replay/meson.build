# SPDX-License-Identifier: BSD-3-Clause
helper_dir = get_option('libexecdir') / 'uroce'
uroce_replay = executable('uroce-replay', 'main.c', dependencies: [cli_dep, playback_dep],
                          install: true, install_dir: helper_dir)
