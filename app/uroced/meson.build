# SPDX-License-Identifier: BSD-3-Clause
uroced = executable('uroced', 'main.c', dependencies: engine_dep, install: true)
