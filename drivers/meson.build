# SPDX-License-Identifier: BSD-3-Clause
subdir('verbs')
subdir('sysfs')
subdir('rdmacm')
