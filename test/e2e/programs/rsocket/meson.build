# SPDX-License-Identifier: BSD-3-Clause
pytest_depends += [
    executable('rsocket_cases', 'main.c', 'streams.c', 'datagrams.c', 'unruly.c',
               dependencies: [system_rdmacm, system_verbs, threads]),
    # The programs that get this have no sanitizer's runtime.
    shared_module('routed_handles', 'routed_handles.c', dependencies: system_verbs,
                  override_options: 'b_sanitize=none'),
]
