# SPDX-License-Identifier: BSD-3-Clause
subdir('uroced')
subdir('replay')
subdir('uroce')
subdir('examples')
