# SPDX-License-Identifier: BSD-3-Clause
pytest_depends += executable(
    'verbs_api',
    files('crowd.c', 'daemon_gone.c', 'events.c', 'extended.c', 'in_process.c', 'limits.c',
          'main.c', 'memory.c', 'newer.c', 'queues.c', 'quota.c', 'rig.c', 'transfers.c',
          'srq_resize.c', 'staging.c', 'unruly.c', 'xrc.c'),
    c_args: '-Wno-unused-parameter',
    dependencies: [client_dep, cmocka, system_verbs],
    include_directories: test_includes)

pytest_depends += executable(
    'verbs_changes',
    files('changes.c', 'rig.c'),
    c_args: '-Wno-unused-parameter',
    dependencies: [cmocka, system_rdmacm, system_verbs, threads],
    include_directories: test_includes)

pytest_depends += executable(
    'verbs_mistakes',
    files('mistakes.c', 'rig.c'),
    c_args: '-Wno-unused-parameter',
    dependencies: [cmocka, system_rdmacm, system_verbs],
    include_directories: test_includes)
