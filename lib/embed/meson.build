# SPDX-License-Identifier: BSD-3-Clause

engine_parts = [abi_objects, base_objects, crc_objects, wire_objects, dpdk_objects, mem_objects,
                transport_objects, cm_objects, net_objects, port_objects, datapath_objects,
                control_objects, cma_objects, observe_objects, engine_objects]
engine_needs = [isal, jansson, libevent, libmnl, threads]

liburoce_dpdk = shared_library(
    'uroce-dpdk',
    files('application.c', 'control_thread.c'),
    objects: engine_parts,
    include_directories: lib_includes,
    dependencies: [dpdk, engine_needs],
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'application.map',
    link_depends: 'application.map',
    soversion: '1',
    install: true)
liburoce_dpdk_dep = declare_dependency(link_with: liburoce_dpdk, dependencies: dpdk,
                                       include_directories: include_directories('.'))

install_headers('uroce/dpdk.h', subdir: 'uroce')
import('pkgconfig').generate(name: 'uroce-dpdk', description: 'uroce inside a DPDK application',
                             libraries: ['-L${libdir}', '-luroce-dpdk', '-luroce'],
                             requires: 'libdpdk')

# The shared DPDK would load every driver into the program, and the mlx ones would bind to our
# libibverbs. So the engine for --in-process takes a few from the static archives.
dpdk_parts = [
    'eal', 'kvargs', 'telemetry', 'log', 'argparse', 'pmu', 'ring', 'rcu', 'mempool', 'mbuf', 'net',
    'meter', 'ethdev', 'pci', 'hash', 'gso', 'timer', 'security', 'cryptodev',
    'bus_pci', 'bus_vdev', 'mempool_ring', 'common_iavf',
    'net_af_packet', 'net_memif', 'net_tap', 'net_virtio', 'net_vmxnet3', 'net_ena', 'net_gve',
    'net_bnxt', 'net_e1000', 'net_igc', 'net_ixgbe', 'net_i40e', 'net_iavf', 'net_ice',
]
dpdk_archives = []
foreach part : dpdk_parts
    path = dpdk.get_variable('libdir') / 'librte_@0@.a'.format(part)
    if import('fs').exists(path)
        dpdk_archives += path
    endif
endforeach

dpdk_needs = [cc.find_library('m')]
foreach name : ['numa', 'bsd', 'archive']
    dpdk_needs += cc.find_library(name, required: false)
endforeach

# See close_on_fork.c and last_thread.c.
wrapped_calls = ['open64', 'socket', 'accept4', 'pipe2', 'socketpair', 'pthread_create']

if dpdk_archives.length() > 0
    embedded_engine = shared_module(
        'uroce-engine',
        files('close_on_fork.c', 'control_thread.c', 'in_process.c', 'last_thread.c'),
        objects: engine_parts,
        include_directories: lib_includes,
        dependencies: [dpdk.partial_dependency(compile_args: true, includes: true), dpdk_needs,
                       engine_needs],
        link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'engine.map',
                    '-Wl,--wrap=' + ',--wrap='.join(wrapped_calls),
                    '-Wl,--whole-archive,' + ','.join(dpdk_archives) + ',--no-whole-archive'],
        link_depends: 'engine.map',
        install: true,
        install_dir: dropin_dir)
else
    warning('DPDK has no static archives here, so `uroce run --in-process` is left out')
endif
