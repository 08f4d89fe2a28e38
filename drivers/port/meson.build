# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'drivers.c', 'probe.c',
    'af_packet/af_packet.c', 'af_packet/socket.c', 'af_packet/train.c',
    'capture/tap.c',
    'ethdev/burst.c', 'ethdev/configure.c', 'ethdev/dma.c', 'ethdev/ethdev.c', 'ethdev/external.c',
    'ethdev/flows.c', 'ethdev/interrupts.c', 'ethdev/pci.c', 'ethdev/recovery.c', 'ethdev/vdev.c',
    'firewall/firewall.c', 'firewall/sockets.c',
    'impair/impair_queue.c', 'impair/impairer.c', 'impair/impairment.c',
    'loop/loop.c',
    'memif/link.c', 'memif/rendezvous.c', 'memif/memif.c',
    'udp/bind.c', 'udp/rx.c', 'udp/steering.c', 'udp/warning.c', 'udp/tx.c', 'udp/udp.c',
)
deps = [abi_dep, crc_dep, net_dep]
