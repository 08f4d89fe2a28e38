# SPDX-License-Identifier: BSD-3-Clause
fabric = dependency('libfabric', required: false)
if fabric.found()
    pytest_depends += executable(
        'verbs_memory',
        files('access.c', 'churn.c', 'main.c', 'pinning.c', 'stalled_file.c', '../api/rig.c'),
        c_args: '-Wno-unused-parameter',
        dependencies: [api_dep, cmocka, fabric.partial_dependency(compile_args: true),
                       system_verbs],
        include_directories: test_includes)
endif
