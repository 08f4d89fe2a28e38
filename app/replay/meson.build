# SPDX-License-Identifier: BSD-3-Clause
helper_dir = get_option('libexecdir') / 'uroce'
uroce_replay = executable('uroce-replay', 'main.c', '../uroce/progress_line.c',
                          include_directories: '../uroce', dependencies: playback_dep, install: true,
                          install_dir: helper_dir)
