# SPDX-License-Identifier: BSD-3-Clause

# uroce finds its libraries from where it stands, so that an installed tree can be moved.
uroce_args = []
foreach macro, dir : {'BIN_TO_DROPINS': dropin_dir, 'BIN_TO_HELPERS': helper_dir}
    path = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
                       '--relative-to', get_option('prefix') / get_option('bindir'),
                       get_option('prefix') / dir, check: true).stdout().strip()
    uroce_args += '-D@0@="@1@"'.format(macro, path)
endforeach

page = import('fs').read('inspect/page.html')
page = page.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n').split('@DATA@')
configure_file(output: 'inspect_page_text.h',
               configuration: {'PAGE_BEFORE_DATA': '"' + page[0] + '"',
                               'PAGE_AFTER_DATA': '"' + page[1] + '"'})

run_sources = files('run/daemon.c', 'run/detach.c', 'run/follower.c', 'run/in_process.c',
                    'run/keeper.c', 'run/lease.c', 'run/mpi.c', 'run/options.c', 'run/program.c',
                    'run/run.c', 'run/secret_dir.c', 'run/settings.c', 'run/shared_daemon.c',
                    'run/supervisor.c', 'run/verdict.c')

uroce = executable(
    'uroce',
    files('capture.c', 'dropins.c', 'impair.c', 'main.c', 'bench/bench.c', 'bench/client.c',
          'bench/end.c', 'bench/server.c', 'bench/table.c', 'bench/tests.c', 'inspect/inspect.c',
          'inspect/page.c', 'inspect/text.c', 'status/snapshot.c', 'status/status.c',
          'status/table.c', 'status/top.c', 'status/top_view.c'),
    run_sources,
    c_args: uroce_args,
    dependencies: [cli_dep, api_dep, port_dep, trace_dep, jansson,
                   dependency('ncursesw', include_type: 'system')],
    install: true)

completion_dir = get_option('datadir') / 'bash-completion/completions'
install_data('completion.bash', rename: 'uroce', install_dir: completion_dir)
install_symlink('uroced', pointing_to: 'uroce', install_dir: completion_dir)
