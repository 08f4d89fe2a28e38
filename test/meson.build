# SPDX-License-Identifier: BSD-3-Clause
cmocka = dependency('cmocka')
test_includes = include_directories('.')

subdir('unit')
