# SPDX-License-Identifier: BSD-3-Clause
"""What is compared with what. A contender that stands in several rows runs once a round."""
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Optional

from harness import Lab

from . import contenders as c
from . import messages, reading


@dataclass(frozen=True)
class Contender:
    name: str
    measure: Callable[[Lab, int], float]


@dataclass(frozen=True)
class Row:
    """The bounds are on ours divided by the peer's or, with no peer, on ours."""
    group: str
    unit: str
    ours: Contender
    peer: Optional[Contender] = None
    at_least: Optional[float] = None
    at_most: Optional[float] = None
    by_default: bool = True


def bandwidth(command: str) -> Contender:
    return Contender(command, partial(c.uroce_gbps, command=command))


def lossy_writes(percent: int) -> Contender:
    return Contender(f"64 KiB WRITEs, {percent}% loss each way",
                     partial(c.uroce_gbps, command=WRITE_64K.name,
                             options=f"--impair loss={percent}%"))


def latency(command: str) -> Contender:
    return Contender(command, partial(c.uroce_latency_us, command=command))


def in_process(command: str, measure: Callable[..., float] = c.uroce_gbps) -> Contender:
    return Contender(f"{command}, in process", partial(measure, command=command, in_process=True))


def crc_of_4k(name: str, contender: str) -> Contender:
    return Contender(name, partial(c.crc_gbps, contender=contender))


def crc_of_headers(size: int) -> Row:
    return Row("crc", "ns",
               Contender(f"CRC of {size} B", partial(c.crc_ns, contender="update", size=size)),
               Contender("ISA-L", partial(c.crc_ns, contender="isal", size=size)))


def active_messages(size: int, label: str) -> list[Row]:
    def contender(name: str, sweep: messages.Sweep, protocol: str = "by_size") -> Contender:
        return Contender(name, partial(sweep.take, protocol=protocol, size=size))

    ours, eager, rendezvous = (
        contender(f"{name}, {label}, in process", messages.OURS, protocol) for name, protocol in
        (("Message", "by_size"), ("Eager", "eager"), ("Rendezvous", "rendezvous")))
    bound = 1 if label in ("8 B", "8 KiB", "1 MiB") else None
    return [Row("messages", "us", ours, contender("UCX over TCP", messages.UCX_OVER_TCP),
                at_most=bound),
            Row("messages", "us", ours,
                contender("UCX over uroce, in process", messages.UCX_OVER_UROCE), at_most=bound),
            Row("messages", "us", eager, rendezvous)]


WRITE_64K = bandwidth("ib_write_bw -s 65536")
UCX_64K = Contender("UCX over TCP", partial(c.ucx_tcp_gbps, size=65536))
IPERF3 = Contender("iperf3 over veth", c.iperf3_gbps)
TESTPMD = Contender("testpmd over memif", c.testpmd_gbps)
IN_PROCESS_64K = [in_process(f"ib_{verb}_bw -s 65536") for verb in ("write", "read", "send")]
UCX_LATENCY = Contender("UCX over TCP", partial(c.ucx_tcp_latency_us, size=8))

ROWS = [
    Row("bandwidth", "Gb/s", WRITE_64K, IPERF3, at_least=1),
    Row("bandwidth", "Gb/s", WRITE_64K, UCX_64K),
    Row("bandwidth", "Gb/s", WRITE_64K, TESTPMD),
    Row("latency", "us", latency("ib_send_lat -s 8"), UCX_LATENCY, at_most=3),
    Row("latency", "us", latency("ib_write_lat -s 8"), UCX_LATENCY, at_most=3),
    Row("loss", "Gb/s", lossy_writes(1), WRITE_64K, at_least=0.7),
    Row("loss", "Gb/s", lossy_writes(5), WRITE_64K, at_least=0.3),
    *(Row("in-process", "Gb/s", ours, peer, at_least=ratio) for ours in IN_PROCESS_64K
      for peer, ratio in ((IPERF3, 2), (UCX_64K, 2), (TESTPMD, 0.6))),
    Row("in-process", "us", in_process("ib_send_lat -s 8", c.uroce_latency_us), UCX_LATENCY,
        at_most=1 / 6),
    *(row for size, label in messages.SIZES.items() for row in active_messages(size, label)),
    # That target is for processors with VPCLMULQDQ. On others, ours is ISA-L.
    Row("crc", "Gb/s", crc_of_4k("ICRC of 4 KiB", "icrc"), crc_of_4k("ISA-L", "isal"),
        at_least=1.4),
    Row("crc", "Gb/s", crc_of_4k("Copy and CRC of 4 KiB", "copy"),
        crc_of_4k("memcpy, ISA-L", "isal_copy")),
    crc_of_headers(48),
    crc_of_headers(136),
    Row("idle", "% of a core", Contender("An idle daemon", c.idle_percent), at_most=2),
    Row("inspect", "MB/s", Contender("uroce inspect, 1 GB", reading.inspect_mbps),
        Contender("tshark -r", reading.tshark_mbps), at_least=10, by_default=False),
    Row("inspect", "MB", Contender("Its peak memory, 1 GB", reading.peak_mb),
        Contender("with 100 MB", partial(reading.peak_mb, size=10**8)), at_most=1.2,
        by_default=False),
]
