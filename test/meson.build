# SPDX-License-Identifier: BSD-3-Clause
cmocka = dependency('cmocka')
python = find_program('/usr/bin/python3', 'python3')
test_includes = include_directories('.')

subdir('support')
subdir('unit')
subdir('sim')
subdir('fuzz')
subdir('bench')

# What `meson test` must build first.
pytest_depends = [uroced, uroce, uroce_replay, libibverbs, librdmacm, sysfs_shim, man_pages]
pytest_depends += [examples, uroce_doctor, path_cost, get_variable('embedded_engine', [])]
subdir('e2e/programs')

pytest_env = {'UROCE_BUILD': meson.project_build_root(), 'PYTHONDONTWRITEBYTECODE': '1'}
foreach suite : ['e2e', 'interop']
    test(suite, python, args: ['-m', 'pytest', suite], suite: suite,
         workdir: meson.current_source_dir(), env: pytest_env, depends: pytest_depends,
         priority: 1, verbose: true, timeout: 1800)
endforeach
