# SPDX-License-Identifier: BSD-3-Clause
sources = files('config_file.c', 'engine.c', 'listener.c', 'option_table.c', 'options.c',
                'server.c', 'setting.c')
deps = [observe_dep, libevent]
