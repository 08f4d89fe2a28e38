# SPDX-License-Identifier: BSD-3-Clause
pytest_depends += [
    executable('rsocket_cases', 'main.c', 'streams.c', 'datagrams.c', 'unruly.c',
               dependencies: [system_rdmacm, system_verbs, threads]),
    shared_module('routed_handles', 'routed_handles.c', dependencies: system_verbs),
]
