# SPDX-License-Identifier: BSD-3-Clause
"""Active messages: the mean time one way, in a ping-pong. uroce's engine is in the program.

Our clock stops with the payload in the receiver's own buffer, and the data is checked.
ucx_perftest checks nothing, so the comparison is no harder on UCX than on us.
"""
import re
import sys

from harness import Lab, Process
from harness.in_process import memif_pair

from .rounds import Sweep
from .tcp import UCX, over_veth
from .veth import SERVER

KIB, MIB = 2**10, 2**20
SIZES = {8: "8 B", 8 * KIB: "8 KiB", 64 * KIB: "64 KiB", MIB: "1 MiB", 4 * MIB: "4 MiB"}
MILLISECONDS = 50  # for one figure, for each second of a turn

Figures = dict[tuple[str, int], float]


def run_ours(lab: Lab, seconds: int) -> Figures:
    server = [lab.build.program("am_bench"), "{port}"]
    _, client = memif_pair(lab).run(server, [*server, "{ip}", MILLISECONDS * seconds, *SIZES],
                                    cm=True)
    figures = {(name, int(size)): float(time)
               for name, size, time, *_ in map(str.split, client.stdout.splitlines())}
    for step in "register", "connect", "close":
        print(f"am_bench, apart: {step}: {figures[step, 0]:.0f} us", file=sys.stderr)
    return figures


def ucx_arguments(lab: Lab, seconds: int) -> tuple[str, str]:
    """The batch file, which both ends read; and what the client needs besides."""
    lines = []
    for size in SIZES:
        count = MILLISECONDS * seconds * 1000 // (20 + size // 1500) + 4
        lines.append(f"size{size} -t ucp_am_lat -s {size} -n {count} -w {count // 5 + 2}\n")
    batch = lab.dir / "batch"
    batch.write_text("".join(lines))
    batch.chmod(0o644)
    return f"ucx_perftest -b {batch}", "-f -v"


def ucx_figures(client: Process) -> Figures:
    found = re.findall(r"^size(\d+),[^,]+,[^,]+,[^,]+,([^,]+),", client.stdout, re.MULTILINE)
    assert len(found) == len(SIZES), client.report()
    return {("by_size", int(size)): float(mean) for size, mean in found}


def run_ucx_over_tcp(lab: Lab, seconds: int) -> Figures:
    program, rest = ucx_arguments(lab, seconds)
    program = f"{UCX} {program} -p {{port}}"
    return ucx_figures(over_veth(lab, program, f"{program} {SERVER} {rest}", seconds))


def run_ucx_over_uroce(lab: Lab, seconds: int) -> Figures:
    program, rest = ucx_arguments(lab, seconds)
    _, client = memif_pair(lab).run(f"{program} -p {{port}}",
                                    f"{program} -p {{port}} {{control_ip}} {rest}",
                                    env={"UCX_TLS": "rc_v,ud_v", "UCX_IB_GID_INDEX": 1})
    return ucx_figures(client)


OURS, UCX_OVER_TCP, UCX_OVER_UROCE = map(Sweep, (run_ours, run_ucx_over_tcp, run_ucx_over_uroce))
