# SPDX-License-Identifier: BSD-3-Clause
"""Two daemons behind a slow router. Rates are of payload, as shares of the link's rate."""
import re
import sys
import time

from harness import Lab, Pair, UroceHost
from harness.host import wait_for_tcp_listener

from .ours import daemons_on, verify
from .output import last_numbers
from .veth import Link

SIZE = 65536
MIN_MESSAGES = 5  # perftest takes no fewer


def sender_and_receiver(pair: Pair, verb: str) -> tuple[UroceHost, UroceHost]:
    sender, receiver = pair if verb == "read" else pair.swapped()
    assert isinstance(sender, UroceHost) and isinstance(receiver, UroceHost)
    return sender, receiver


def alone(lab: Lab, seconds: int, verb: str, qps: int, port: str, link: Link) -> dict[str, float]:
    """The number of messages is fixed, so every packet beyond theirs was sent again.

    The start is measured too. If a QP fails, the share is 0.
    """
    pair = daemons_on(lab, port, link)
    count = max(seconds * link.mbps * 10**6 // (8 * SIZE * qps), MIN_MESSAGES)
    server, client = pair.start(f"ib_{verb}_bw -x 1 -F -N --report_gbits -s {SIZE} -q {qps} "
                                f"-n {count} -p {{port}}")
    if client.wait(30 * seconds + 60, check=False).returncode:
        print(client.report(), file=sys.stderr)
        return {"share": 0, "resent": 100}
    server.wait()
    sender, _ = sender_and_receiver(pair, verb)
    sent = sender.counters()["tx_packets"]
    needed = qps * count * SIZE // (1024 if link.mtu == 1500 else 4096)
    verify(lab, pair)
    return {"share": last_numbers(client)[3] * 1000 / link.mbps,
            "resent": 100 * (1 - needed / sent)}


def beside_tcp(lab: Lab, seconds: int, verb: str, tcp: str, link: Link) -> dict[str, float]:
    """Both flows go the same way, and are measured over the same time, once both have started."""
    pair, port = daemons_on(lab, "udp", link), lab.free_port()
    sender, receiver = sender_and_receiver(pair, verb)

    def rdma_bytes() -> int:
        return sum(qp["rx_payload_bytes"] for qp in receiver.device()["qps"])

    def tcp_bytes() -> int:
        listing = receiver.system.run(f"ss -Htin sport = :{port}").stdout
        return sum(map(int, re.findall(r"bytes_received:(\d+)", listing)))

    def sample() -> tuple[int, int, float]:
        return rdma_bytes(), tcp_bytes(), time.monotonic()

    flows = [receiver.system.start(f"iperf3 -s -1 -p {port}")]
    wait_for_tcp_listener(flows[0], port)
    flows += [sender.system.start(f"iperf3 -c {receiver.ip} -p {port} -C {tcp} -t 3600"),
              *pair.start(f"ib_{verb}_bw -x 1 -F -s {SIZE} -D 3600 -p {{port}}")]
    flows[-1].wait_for(rdma_bytes, "the first message")
    time.sleep(seconds / 2)
    before = sample()
    time.sleep(seconds)
    rdma, stream, elapsed = (new - old for old, new in zip(before, sample()))
    for flow in flows:
        assert flow.running, flow.report()
    for flow in reversed(flows):
        flow.stop()
    verify(lab, pair)
    capacity = link.mbps * 10**6 / 8 * elapsed
    return {"uroce": rdma / capacity, "tcp": stream / capacity}
