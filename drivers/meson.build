# SPDX-License-Identifier: BSD-3-Clause

# Makes a version script and stubs from a NAME.exports.
exports_command = [find_program('exports.py'), '@INPUT@', '@OUTPUT@']
exports_output = ['@BASENAME@.map', '@BASENAME@_stubs.c']

subdir('verbs')
subdir('standin')
subdir('sysfs')
subdir('rsocket')
subdir('rdmacm')
