# SPDX-License-Identifier: BSD-3-Clause
"""What a port alone carries: dpdk-testpmd sends on one core and receives on the other."""
import os
import re
import statistics

from harness import Lab, Process
from harness.process import Runner

from .veth import JUMBO, Link, veth_pair

PAYLOAD, FULL_FRAME = 4096, 4154  # a WRITE's middle packet over IPv4
SMALL_FRAME = 138  # a whole WRITE of 64 bytes


def start(lab: Lab, system: Runner, device: str, mode: str, frame: int) -> Process:
    cpu = sorted(os.sched_getaffinity(0))[0 if mode == "rxonly" else -1]
    return system.start(
        f"dpdk-testpmd --lcores (0,1)@{cpu} --no-huge -m 512 --no-pci --no-shconf "
        f"--no-telemetry --vdev {device} -- --forward-mode={mode} --mbuf-size=4736 "
        f"--txpkts={frame} --total-num-mbufs=8192 --no-mlockall --stats-period=1",
        env={"XDG_RUNTIME_DIR": lab.dir})


def received_mpps(receiver: Process, sender: Process, seconds: int) -> float:
    def busy_seconds() -> list[int]:
        """All but the first, during which the link came up."""
        rates = [int(rate) for rate in re.findall(r"Rx-pps: +([1-9]\d{3,})", receiver.stdout)][1:]
        return rates if len(rates) >= seconds else []

    sender.wait_for_output("packet len=")
    return statistics.fmean(
        receiver.wait_for(busy_seconds, "testpmd's figures", timeout=seconds + 60)) / 1e6


def memif_mpps(lab: Lab, seconds: int, frame: int = SMALL_FRAME) -> float:
    device = f"net_memif,socket={lab.dir}/link,socket-abstract=no,bsize=4352"
    receiver = start(lab, lab.user, f"{device},role=server", "rxonly", frame)
    receiver.wait_for((lab.dir / "link").exists, "testpmd's socket")
    sender = start(lab, lab.user, f"{device},role=client", "txonly", frame)
    return received_mpps(receiver, sender, seconds)


def memif_gbps(lab: Lab, seconds: int) -> float:
    """Of payload, like the next."""
    return memif_mpps(lab, seconds, FULL_FRAME) * PAYLOAD * 8 / 1000


def af_packet_gbps(lab: Lab, seconds: int) -> float:
    device = "net_af_packet,iface=eth0,blocksz=258048,framesz=4608,framecnt=3584"
    ends = veth_pair(lab, Link(JUMBO))
    receiver = start(lab, ends[0], device, "rxonly", FULL_FRAME)
    receiver.wait_for_output("Rx-pps")
    sender = start(lab, ends[1], device, "txonly", FULL_FRAME)
    return received_mpps(receiver, sender, seconds) * PAYLOAD * 8 / 1000
