# SPDX-License-Identifier: BSD-3-Clause
install_subdir('.', install_dir: get_option('datadir') / 'doc/uroce', strip_directory: true,
               exclude_directories: 'man', exclude_files: 'meson.build')

man_pages = []
scdoc = find_program('scdoc', required: false, native: true)
if scdoc.found()
    foreach source : run_command('find', 'man', '-name', '*.scd', check: true).stdout().split()
        page = import('fs').stem(source)
        man_pages += custom_target(page, input: source, output: page, command: scdoc,
                                   feed: true, capture: true, install: true,
                                   install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
    endforeach
endif
