# SPDX-License-Identifier: BSD-3-Clause
subdir('uroced')
subdir('replay')
subdir('doctor')
subdir('uroce')
subdir('examples')
