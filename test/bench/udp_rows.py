# SPDX-License-Identifier: BSD-3-Clause
"""The udp port beside TCP on the same link, and both kinds of interface behind a bottleneck."""
from collections.abc import Callable
from functools import partial
from itertools import product

from harness import Lab

from . import bottleneck, ours, tcp
from .rounds import Contender, Row, Sweep
from .veth import Link

VERBS = "write", "read", "send"
PLAIN = Link()
BANDWIDTH_TARGETS = {PLAIN: 0.6, Link(4200): 0.8, Link(offloads=False): 0.6}
BOTTLENECK_MBPS = 200, 1000
FAULTS = {"loss=1%": 0.7, "loss=5%": 0.35, "reorder=5%": 0.8}


def in_process(command: str, link: Link = PLAIN, options: str = "",
               measure: Callable[..., float] = ours.gbps) -> Contender:
    name = ", ".join(filter(None, (command, "in process on udp", str(link), options)))
    return Contender(name, measure, command=command,
                     setup=partial(ours.in_process_on, port="udp", link=link, options=options))


def alone(port: str, mbps: int, mtu: int, verb: str, qps: int) -> list[Row]:
    link = Link(mtu, mbps=mbps)
    name = f"ib_{verb}_bw -q {qps}, on {port}, {link}"
    sweep = Sweep(partial(bottleneck.alone, verb=verb, qps=qps, port=port, link=link))
    return [Row("udp-bottleneck", "of the link", sweep.once(name, "share"), at_least=0.85),
            Row("udp-bottleneck", "% resent", sweep.once(name, "resent"), at_most=2)]


def beside_tcp(mbps: int, verb: str, algorithm: str) -> list[Row]:
    link = Link(4200, mbps=mbps)
    name = f"ib_{verb}_bw beside {algorithm}, {link}"
    sweep = Sweep(partial(bottleneck.beside_tcp, verb=verb, tcp=algorithm, link=link))
    return [Row("udp-fairness", "of the link", sweep.once(f"{name}: {flow}", flow), at_least=0.25)
            for flow in ("uroce", "tcp")]


def long_path(command: str) -> Row:
    link = Link(4200, mbps=1000)
    setup = partial(ours.in_process_on, port="udp", link=link, options="--impair delay=10ms")

    def measure(lab: Lab, seconds: int) -> float:
        """perftest leaves out the first and last quarters of a run of four seconds or more."""
        return ours.gbps(lab, max(seconds, 4), command, setup)

    return Row("udp-delay", "Gb/s",
               Contender(f"{command}, 20 ms round trip, {link}", measure, rounds=1), at_least=0.8)


LARGE = {(verb, link): in_process(f"ib_{verb}_bw -s 65536", link)
         for link in BANDWIDTH_TARGETS for verb in VERBS}
IPERF3 = {link: Contender(f"iperf3, {link}", tcp.iperf3_gbps, link=link)
          for link in BANDWIDTH_TARGETS}
UCX = Contender("UCX over TCP", tcp.ucx_gbps, size=65536)
UCX_LATENCY = Contender("UCX over TCP", tcp.ucx_us, size=8)
UCX_RATE = Contender("UCX over TCP", tcp.ucx_rate, size=64)

ROWS = [
    *(Row("udp-bandwidth", "Gb/s", contender, [IPERF3[link]], at_least=BANDWIDTH_TARGETS[link])
      for (_, link), contender in LARGE.items()),
    *(Row("udp-bandwidth", "Gb/s", LARGE[verb, PLAIN], [UCX], at_least=1) for verb in VERBS),
    Row("udp-bandwidth", "Gb/s",
        Contender(f"ib_write_bw -s 65536, daemons on udp, {PLAIN}", ours.gbps,
                  command="ib_write_bw -s 65536", setup=partial(ours.daemons_on, port="udp")),
        [IPERF3[PLAIN]], at_least=0.4),
    Row("udp-latency", "us", in_process("ib_send_lat -s 8", measure=ours.latency_us),
        [UCX_LATENCY], at_most=1),
    Row("udp-rate", "M/s", in_process(ours.WRITE_LISTS, measure=ours.rate),
        [UCX_RATE], at_least=10),
    *(Row("udp-loss", "Gb/s", in_process(f"ib_{verb}_bw -s 65536", options=f"--impair {fault}"),
          [LARGE[verb, PLAIN]], at_least=ratio)
      for verb in VERBS[:2] for fault, ratio in FAULTS.items()),
    long_path("ib_write_bw -s 65536"),
    # Sixteen outstanding READs of 64 KiB would not fill this path.
    long_path("ib_read_bw -s 1048576"),
    *(row for case in product(("udp", "af_packet"), BOTTLENECK_MBPS, (1500, 4200), VERBS[:2],
                              (1, 64)) for row in alone(*case)),
    *(row for case in product(BOTTLENECK_MBPS, VERBS[:2], ("cubic", "bbr"))
      for row in beside_tcp(*case)),
]
