# SPDX-License-Identifier: BSD-3-Clause
exports = custom_target(input: 'libibverbs.exports', output: exports_output,
                        command: exports_command)

libibverbs = shared_library(
    'ibverbs',
    files('address.c', 'cq.c', 'device.c', 'domain.c', 'memcheck.c', 'memory.c', 'names.c',
          'newer.c', 'qp.c', 'qp_ex.c', 'query.c', 'rate.c', 'srq.c'),
    exports[1],
    dependencies: client_dep,
    c_args: '-Wno-unused-parameter',  # rdma-core dictates the signatures
    # Fork handlers and open devices outlive a dlclose().
    link_args: ['-Wl,--version-script=' + exports[0].full_path(), '-Wl,--no-undefined-version',
                '-Wl,--exclude-libs=ALL', '-Wl,-z,nodelete'],
    link_depends: exports[0],
    soversion: '1',
    install: true,
    install_dir: dropin_dir)
