# SPDX-License-Identifier: BSD-3-Clause
"""What is compared with what."""
from collections.abc import Callable
from functools import partial

from harness import Pair

from . import messages, ours, programs, reading, tcp, testpmd, udp_rows
from .rounds import Contender, Row, Sweep
from .veth import JUMBO, Link


def daemons(command: str, measure: Callable[..., float] = ours.gbps) -> Contender:
    return Contender(f"{command}, daemons", measure, command=command)


def in_process(command: str, measure: Callable[..., float] = ours.gbps) -> Contender:
    return Contender(f"{command}, in process", measure, command=command, setup=ours.in_process)


def on_af_packet(where: str, setup: Callable[..., Pair]) -> Contender:
    return Contender(f"{WRITE}, {where} on af_packet", ours.gbps, command=WRITE,
                     setup=partial(setup, port="af_packet", link=Link(JUMBO)))


def lossy_writes(percent: float) -> Contender:
    return Contender(f"64 KiB WRITEs, {percent}% loss each way", ours.gbps, command=WRITE,
                     setup=partial(ours.daemons, options=f"--impair loss={percent}%"))


def many_qps(qps: int, busy: int) -> Contender:
    return Contender(f"4 KiB WRITEs on {busy:,} of {qps:,} QPs", ours.many_qps_gbps, qps=qps,
                     busy=busy)


def crc(name: str, contender: str) -> Contender:
    return Contender(name, ours.crc_gbps, contender=contender, size=4096)


def active_messages(size: int, label: str) -> list[Row]:
    def contender(name: str, sweep: Sweep, protocol: str = "by_size") -> Contender:
        return Contender(name, sweep.take, key=(protocol, size))

    chosen, eager, rendezvous = (
        contender(f"{name}, {label}", messages.OURS, protocol) for name, protocol in
        (("Message", "by_size"), ("Eager", "eager"), ("Rendezvous", "rendezvous")))
    ucx = [contender(f"UCX over TCP, {label}", messages.UCX_OVER_TCP),
           contender(f"UCX over uroce, {label}", messages.UCX_OVER_UROCE)]
    return [Row("messages", "us", chosen, ucx,
                at_most=1 if label in ("8 B", "8 KiB", "1 MiB") else None),
            Row("messages", "us", eager, [rendezvous])]


WRITE = "ib_write_bw -s 65536"
DAEMON_WRITES = daemons(WRITE)
IN_PROCESS_64K = [in_process(f"ib_{verb}_bw -s 65536") for verb in ("write", "read", "send")]
WRITE_LISTS = in_process(ours.WRITE_LISTS, ours.rate)

IN_PROCESS_SEND = in_process("ib_send_lat -s 8", ours.latency_us)
DAEMON_SEND = daemons("ib_send_lat -s 8", ours.latency_us)

TCP_BANDWIDTH = [udp_rows.IPERF3[udp_rows.PLAIN], udp_rows.UCX,
                 Contender("libfabric over TCP", tcp.libfabric_gbps, size=65536)]
TCP_LATENCY = [udp_rows.UCX_LATENCY, Contender("libfabric over TCP", tcp.libfabric_us, size=8)]
MEMIF = [Contender("testpmd on memif", testpmd.memif_gbps)]
AF_PACKET = [Contender("testpmd on af_packet", testpmd.af_packet_gbps)]

ROWS = [
    *udp_rows.ROWS,
    *programs.ROWS,
    *(Row("bandwidth", "Gb/s", contender, peers, at_least=ratio) for contender in IN_PROCESS_64K
      for peers, ratio in (([udp_rows.UCX], 3.3), (TCP_BANDWIDTH, 2), (MEMIF, 0.6))),
    Row("bandwidth", "Gb/s", DAEMON_WRITES, [udp_rows.UCX], at_least=2),
    Row("bandwidth", "Gb/s", DAEMON_WRITES, TCP_BANDWIDTH, at_least=1.2),
    Row("bandwidth", "Gb/s", daemons("ib_write_bw -s 1024"), [DAEMON_WRITES], at_least=0.35),
    Row("bandwidth", "Gb/s", daemons("ib_write_bw -s 4096"), [DAEMON_WRITES], at_least=0.6),
    Row("bandwidth", "Gb/s", Contender("uroce bench, uroce_alloc, daemons", ours.mapped_gbps),
        TCP_BANDWIDTH, at_least=1.7),
    Row("af_packet", "Gb/s", on_af_packet("in process", ours.in_process_on), AF_PACKET,
        at_least=0.8),
    Row("af_packet", "Gb/s", on_af_packet("daemons", ours.daemons_on), AF_PACKET, at_least=0.8),
    Row("latency", "us", IN_PROCESS_SEND, [udp_rows.UCX_LATENCY], at_most=1 / 5),
    Row("latency", "us", in_process("ib_write_lat -s 8", ours.latency_us), [IN_PROCESS_SEND],
        at_most=2),
    Row("latency", "us", DAEMON_SEND, TCP_LATENCY, at_most=1.5),
    Row("latency", "us", daemons("ib_write_lat -s 8", ours.latency_us), [udp_rows.UCX_LATENCY],
        at_most=3),
    Row("latency", "us", daemons("ib_read_lat -s 8", ours.latency_us), [DAEMON_SEND], at_most=2.5),
    Row("rate", "M/s", daemons("ib_write_bw -s 64", ours.rate), [udp_rows.UCX_RATE], at_least=10),
    Row("rate", "M/s", daemons("ib_read_bw -s 64", ours.rate), [udp_rows.UCX_RATE]),
    Row("rate", "M/s", WRITE_LISTS, [udp_rows.UCX_RATE], at_least=35),
    Row("rate", "M/s", WRITE_LISTS, [Contender("testpmd on memif", testpmd.memif_mpps)],
        at_least=0.4),
    Row("qps", "Gb/s", many_qps(10001, 1), [many_qps(1, 1)], at_least=0.95),
    Row("qps", "Gb/s", many_qps(10000, 10000), [many_qps(16, 16)], at_least=0.6),
    Row("loss", "Gb/s", lossy_writes(1), [DAEMON_WRITES], at_least=0.7),
    Row("loss", "Gb/s", lossy_writes(5), [DAEMON_WRITES], at_least=0.3),
    *(row for size, label in messages.SIZES.items() for row in active_messages(size, label)),
    # That target is for processors with VPCLMULQDQ. On others, ours is ISA-L.
    Row("crc", "Gb/s", crc("ICRC of 4 KiB", "icrc"), [crc("ISA-L", "isal")], at_least=1.4),
    Row("crc", "Gb/s", crc("Copy and CRC of 4 KiB", "copy"), [crc("memcpy, ISA-L", "isal_copy")]),
    Row("crc", "ns", Contender("CRC of 48 B", ours.crc_ns, contender="update", size=48),
        [Contender("ISA-L", ours.crc_ns, contender="isal", size=48)]),
    Row("idle", "% of a core", Contender("An idle daemon", ours.idle_percent), at_most=2),
    Row("inspect", "MB/s", Contender("uroce inspect, 1 GB", reading.inspect_mbps),
        [Contender("tshark -r", reading.tshark_mbps)], at_least=15, by_default=False),
    Row("inspect", "MB", Contender("Its peak memory, 1 GB", reading.peak_mb),
        [Contender("with 100 MB", reading.peak_mb, size=10**8)], at_most=1.2, by_default=False),
]
