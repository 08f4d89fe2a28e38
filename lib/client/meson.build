# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'connection.c',
)
deps = [abi_dep, threads]
