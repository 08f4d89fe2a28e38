# SPDX-License-Identifier: BSD-3-Clause

# uroce finds its libraries from where it stands, so that an installed tree can be moved.
uroce_args = []
foreach macro, dir : {'BIN_TO_DROPINS': dropin_dir, 'BIN_TO_HELPERS': helper_dir}
    path = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
                       '--relative-to', get_option('prefix') / get_option('bindir'),
                       get_option('prefix') / dir, check: true).stdout().strip()
    uroce_args += '-D@0@="@1@"'.format(macro, path)
endforeach

page = import('fs').read('inspect_page.html')
page = page.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n').split('@DATA@')
configure_file(output: 'inspect_page_text.h',
               configuration: {'PAGE_BEFORE_DATA': '"' + page[0] + '"',
                               'PAGE_AFTER_DATA': '"' + page[1] + '"'})

uroce = executable(
    'uroce',
    files('bench.c', 'bench_drive.c', 'bench_end.c', 'bench_table.c', 'bench_tests.c',
          'bench_wait.c', 'doctor.c'),
    files('capture.c', 'cli.c', 'dropins.c', 'impair.c', 'in_process.c',
          'inspect.c', 'inspect_page.c', 'inspect_text.c', 'progress_line.c',
          'main.c', 'private_daemon.c', 'program.c', 'replay.c', 'run.c', 'status.c'),
    files('keeper.c', 'secret_dir.c', 'shared_daemon.c', 'shared_keeper.c'),
    files('snapshot.c', 'table.c', 'top.c', 'top_view.c'),
    c_args: uroce_args,
    dependencies: [api_dep, port_dep, trace_dep, jansson,
                   dependency('ncurses', include_type: 'system')],
    install: true)

completion_dir = get_option('datadir') / 'bash-completion/completions'
install_data('completion.bash', rename: 'uroce', install_dir: completion_dir)
install_symlink('uroced', pointing_to: 'uroce', install_dir: completion_dir)
