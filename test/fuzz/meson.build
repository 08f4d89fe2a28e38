# SPDX-License-Identifier: BSD-3-Clause
rig_dep = declare_dependency(
    link_whole: static_library('rig', 'rig.c', 'rig_client.c', 'rig_peer.c', dependencies: sim_dep),
    dependencies: sim_dep)
control_dep = declare_dependency(sources: files('control_cm.c', 'control_verbs.c'),
                                 dependencies: [engine_dep, sim_dep])

# Every compiler builds this, though only clang can link it.
libfuzzer_entry = static_library('entry', 'libfuzzer.c', dependencies: cmocka,
                                 include_directories: test_includes)

# NAME.c: what it links, and how many seeded inputs its test runs.
fuzz_targets = {
    'captures': [trace_dep, 500],
    'cm': [cm_dep, 2000],
    'control': [control_dep, 40],
    'packets': [rig_dep, 1000],
    'queues': [rig_dep, 1000],
}

# Captures in the forms that mirrors and tools give them.
capture_forms = custom_target(
    'capture_forms', output: 'forms', command: [python, '-B', '-m', 'harness.forms', '@OUTPUT@'],
    env: {'PYTHONPATH': meson.current_source_dir() / '..'}, depend_files: '../harness/forms.py',
    build_by_default: true)

foreach name, target : fuzz_targets
    inputs = [meson.current_source_dir() / 'regressions' / name + '-*']
    if name == 'captures'
        inputs += meson.project_source_root() / 'pcaps/*/*.pcap'
        inputs += capture_forms.full_path() / '*'
    endif
    fuzz_dep = declare_dependency(sources: name + '.c', dependencies: [cmocka, target[0]],
                                  include_directories: test_includes)
    test('fuzz_' + name, executable(name + '_test', 'driver.c', dependencies: fuzz_dep),
         args: [target[1].to_string(), inputs], suite: 'fuzz', timeout: 120,
         depends: capture_forms)
    if cc.get_id() == 'clang'
        executable(name + '_fuzzer', link_whole: libfuzzer_entry, dependencies: fuzz_dep,
                   link_args: '-fsanitize=fuzzer', build_by_default: false)
    endif
endforeach
