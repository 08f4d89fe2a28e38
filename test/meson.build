# SPDX-License-Identifier: BSD-3-Clause
cmocka = dependency('cmocka')
mpi = dependency('ompi-c', required: false, include_type: 'system')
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
pytest_depends += standins
subdir('e2e/programs')
subdir('preload')

pytest_env = {'UROCE_BUILD': meson.project_build_root(), 'PYTHONDONTWRITEBYTECODE': '1'}
# The suites of each run, and its arguments. `./dev test --sanitize` leaves `sanitizable` to the
# sanitized build, because running it in both would take too long.
sanitizable = ['e2e', '-m', 'not long and not unsanitized']
pytest_runs = {
    'interop': [['interop'], ['interop']],
    # In two halves, so that neither CPU is left idle at the end.
    'e2e_a_to_m': [['e2e', 'sanitizable'], [sanitizable, '--ignore-glob=*/test_[!a-m]*.py']],
    'e2e_n_to_z': [['e2e', 'sanitizable'], [sanitizable, '--ignore-glob=*/test_[a-m]*.py']],
}
if get_option('b_sanitize') == 'none'
    pytest_runs += {'e2e_unsanitized': [['e2e'], ['e2e', '-m', 'not long and unsanitized']]}
endif
foreach name, run : pytest_runs
    test(name, python, args: ['-m', 'pytest', '--durations=10', run[1]], suite: run[0],
         workdir: meson.current_source_dir(), env: pytest_env, depends: pytest_depends,
         priority: 1, verbose: true, timeout: 1800)
endforeach
