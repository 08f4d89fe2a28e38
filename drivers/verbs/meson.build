# SPDX-License-Identifier: BSD-3-Clause
verbs_exports = custom_target(
    'verbs_exports',
    input: [system_verbs.get_variable('libdir') / 'libibverbs.so.1',
            system_verbs.get_variable('includedir') / 'infiniband/verbs.h'],
    output: ['libibverbs.map', 'unsupported.c'],
    command: [find_program('exports.py'), find_program('nm'), '@INPUT@', '@OUTPUT@'])

libibverbs = shared_library(
    'ibverbs',
    files('address.c', 'cq.c', 'device.c', 'domain.c', 'memory.c', 'names.c', 'qp.c', 'qp_ex.c',
          'query.c', 'rate.c', 'srq.c'),
    verbs_exports[1],
    dependencies: client_dep,
    c_args: '-Wno-unused-parameter',  # rdma-core dictates the signatures
    # Fork handlers and open devices outlive a dlclose().
    link_args: ['-Wl,--version-script=' + verbs_exports[0].full_path(), '-Wl,-z,nodelete'],
    link_depends: verbs_exports[0],
    soversion: '1',
    install: true,
    install_dir: dropin_dir)
