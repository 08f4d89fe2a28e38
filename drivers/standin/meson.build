# SPDX-License-Identifier: BSD-3-Clause

# Stand-ins for the vendors' libraries that programs link. The real ones need the private half of
# their own release's libibverbs, only to say that our device is not theirs.
standins = []
foreach name : ['efa', 'hns', 'ionic', 'mana', 'mlx4', 'mlx5']
    exports = custom_target(input: 'lib' + name + '.exports', output: exports_output,
                            command: exports_command)
    standins += shared_library(
        name,
        exports[1],
        link_args: '-Wl,--version-script=' + exports[0].full_path(),
        link_depends: exports[0],
        override_options: 'b_sanitize=none',
        soversion: '1',
        install: true,
        install_dir: dropin_dir)
endforeach

standins += shared_library(
    'uroce-alias',
    files('alias.c', 'asan.c'),
    dependencies: verbs_headers,
    link_with: libibverbs,
    link_args: '-Wl,-soname,libibverbs.so',
    override_options: 'b_sanitize=none',
    install: true,
    install_dir: dropin_dir,
    install_rpath: '$ORIGIN')
