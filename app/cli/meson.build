# SPDX-License-Identifier: BSD-3-Clause
sources = files('cli.c', 'progress_line.c')
deps = [base_dep, client_dep, jansson]
