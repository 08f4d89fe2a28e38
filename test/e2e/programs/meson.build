# SPDX-License-Identifier: BSD-3-Clause

# Programs that link rdma-core's own libraries also run in the Soft-RoCE guest.
system_rdmacm = dependency('librdmacm')

# NAME.c, and what it links. A test runs it with host.run(build.program('NAME')).
e2e_programs = {
    'group_member': [system_verbs],
    'checked': [system_rdmacm, system_verbs, threads],
    'cm_cases': [librdmacm_dep, threads],
    'cm_peer': [system_rdmacm, system_verbs],
    'cm_transcript': [system_rdmacm, system_verbs],
    'cm_unruly': [client_dep],
    'flush_peer': [system_rdmacm, system_verbs],
    'mix': [peer_dep],
    'native_rping': [liburoce_dep],
    'target': [system_verbs],
    'xrc_peer': [system_rdmacm, system_verbs],
    'withdraw': [liburoce_dep],
}

foreach name, deps : e2e_programs
    pytest_depends += executable(name, name + '.c', dependencies: deps,
                                 include_directories: test_includes)
endforeach

foreach name, bits : {'sysfs_calls': '32', 'sysfs_calls64': '64'}
    pytest_depends += executable(
        name, 'sysfs_calls.c',
        c_args: ['-O1', '-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', '-U_FILE_OFFSET_BITS',
                 '-D_FILE_OFFSET_BITS=' + bits])
endforeach

subdir('api')
subdir('memory')
subdir('native')
subdir('rsocket')

if mpi.found()
    pytest_depends += executable('allreduce', 'allreduce.c', dependencies: mpi)
endif
