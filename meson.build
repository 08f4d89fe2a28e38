# SPDX-License-Identifier: BSD-3-Clause
project('uroce', 'c',
        version: '0.1.0',
        license: 'BSD-3-Clause',
        meson_version: '>= 1.0',
        default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2',
                          'werror=true', 'b_lundef=false'])

subdir('config')
subdir('lib')
subdir('drivers')
subdir('app')
subdir('service')
subdir('doc')
if get_option('tests')
    subdir('test')
endif
