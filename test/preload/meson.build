# SPDX-License-Identifier: BSD-3-Clause
# Libraries that tests preload into a daemon.
pytest_depends += shared_module('any_cpu', 'any_cpu.c')
pytest_depends += shared_module('test_nic', 'nic.c', 'nic_queues.c', dependencies: [dpdk, threads])
