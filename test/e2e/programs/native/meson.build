# SPDX-License-Identifier: BSD-3-Clause
pytest_depends += [examples, am_bench]
pytest_depends += executable('native_api',
                             files('am_errors.c', 'am_messages.c', 'am_rig.c', 'core.c', 'main.c'),
                             dependencies: [liburoce_dep, cmocka],
                             include_directories: [test_includes, lib_includes])
