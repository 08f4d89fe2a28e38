# SPDX-License-Identifier: BSD-3-Clause
cmocka = dependency('cmocka')
python = find_program('/usr/bin/python3', 'python3')
test_includes = include_directories('.')

subdir('unit')

pytest_depends = []
subdir('e2e/programs')

pytest_env = {'UROCE_BUILD': meson.project_build_root(), 'PYTHONDONTWRITEBYTECODE': '1'}
foreach suite : ['e2e', 'interop']
    results = meson.project_build_root() / 'meson-logs' / 'pytest-@0@.xml'.format(suite)
    test(suite, python, args: ['-m', 'pytest', suite, '--junit-xml', results], suite: suite,
         workdir: meson.current_source_dir(), env: pytest_env, depends: pytest_depends,
         is_parallel: false, verbose: true, timeout: 1800)
endforeach
