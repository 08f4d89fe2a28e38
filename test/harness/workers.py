# SPDX-License-Identifier: BSD-3-Clause
"""Daemons with more workers than the machine has CPUs, and what passes between those."""
from .host import UroceHost
from .network import Lan
from .nic import nic_host
from .process import Process

FOUR_WORKERS = "--cores 0-3"  # needs libany_cpu.so among the lab's preloads


def four_workers_on(lan: Lan, port: str) -> UroceHost:
    """`port` may also be the test NIC, as `nic` or with `flow_rules`."""
    if port in ("nic", "flow_rules"):
        return nic_host(lan.lab, lan, FOUR_WORKERS, bifurcated=port == "flow_rules").wait_ready()
    return lan.host(FOUR_WORKERS, port=port)


def await_few_hand_overs(host: UroceHost, program: Process, timeout: float = 60) -> None:
    """Until a stretch of 10,000 frames has had under 2% of them pass between workers."""
    start = host.counters()

    def few() -> bool:
        nonlocal start
        now = host.counters()
        frames, handed = (now[name] - start[name] for name in ("rx_packets", "rx_redirected"))
        if frames < 10_000:
            return False
        start = now
        return handed < frames * 0.02 and not now["tx_redirected"]

    program.wait_for(few, f"few hand-overs on {host.name}", timeout)
