# SPDX-License-Identifier: BSD-3-Clause

# uroce finds its libraries from where it stands, so that an installed tree can be moved.
bin_to_dropins = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
                             '--relative-to', get_option('prefix') / get_option('bindir'),
                             get_option('prefix') / dropin_dir, check: true).stdout().strip()

page = import('fs').read('inspect_page.html')
page = page.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n').split('@DATA@')
configure_file(output: 'inspect_page_text.h',
               configuration: {'PAGE_BEFORE_DATA': '"' + page[0] + '"',
                               'PAGE_AFTER_DATA': '"' + page[1] + '"'})

uroce = executable(
    'uroce',
    files('capture.c', 'cli.c', 'dropins.c', 'inspect.c', 'inspect_page.c', 'inspect_text.c',
          'main.c', 'private_daemon.c', 'program.c', 'run.c', 'status.c'),
    c_args: '-DBIN_TO_DROPINS="@0@"'.format(bin_to_dropins),
    dependencies: [client_dep, trace_dep, jansson],
    install: true)
