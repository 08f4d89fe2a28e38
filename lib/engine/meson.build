# SPDX-License-Identifier: BSD-3-Clause
sources = files('config_file.c', 'engine.c', 'option_table.c', 'options.c', 'setting.c')
deps = [control_dep, cma_dep, observe_dep]
