# SPDX-License-Identifier: BSD-3-Clause
executable('crc_bench', 'crc_bench.c', dependencies: wire_dep)
am_bench = executable('am_bench', 'am_bench.c', dependencies: liburoce_dep)
executable('qp_bench', 'qp_bench.c', dependencies: peer_dep)
path_cost = executable('path_cost', 'path_cost.c', dependencies: sim_dep)
executable('echo_bench', 'echo_bench.c', dependencies: peer_dep)
if mpi.found()
    executable('allreduce_bench', 'allreduce_bench.c', dependencies: mpi)
endif
