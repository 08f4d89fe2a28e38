# SPDX-License-Identifier: BSD-3-Clause
"""The transport's cycles for one packet by stage, and the cores that a fast NIC would need."""
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Optional

from harness import Build, Lab

from .table import print_table

BURSTS = 20000
# The frame of a data packet, with its FCS, preamble and gap.
WIRE_BYTES = {"write-64": 162, "send-64": 146, "write-64k": 4179, "send-64k": 4178,
              "read-64k": 4178}
LINE_GBPS = (100, 400)
STAGES = {"sender": ("build", "free", "retire"),
          "receiver": ("parse", "verify", "execute", "acknowledge")}


def measure(lab: Lab, programs: list[Path], rounds: int) -> list[dict[str, float]]:
    """The programs take turns."""
    runs = [[dict(map(str.split, lab.root.run(program, BURSTS).stdout.splitlines()))
             for program in programs] for _ in range(rounds)]
    return [{name: median(float(run[name]) for run in own) for name in own[0]}
            for own in zip(*runs)]


def by_stage(cycles: dict[str, float], path: str) -> dict[str, float]:
    # A READ's request plays the part that an ACK plays for the others.
    data, other = ("response", "request") if path.startswith("read") else ("request", "response")
    sending, receiving = ("build", "free"), ("parse", "verify", "execute")
    return {**{stage: cycles[f"{path}.{data}.{stage}"] for stage in sending + receiving},
            "acknowledge": sum(cycles[f"{path}.{other}.{stage}"] for stage in sending),
            "retire": sum(cycles[f"{path}.{other}.{stage}"] for stage in receiving)}


def cores(cost: dict[str, float], path: str, gbps: int, hz: float) -> str:
    packets = gbps * 1e9 / 8 / WIRE_BYTES[path]
    return " / ".join(f"{packets * sum(cost[stage] for stage in stages) / hz:.1f}"
                      for stages in STAGES.values())


def print_change(costs: dict[str, dict[str, float]], earlier: dict[str, float]) -> None:
    def change(path: str, stages: tuple[str, ...]) -> str:
        now, then = (sum(cost[stage] for stage in stages)
                     for cost in (costs[path], by_stage(earlier, path)))
        return f"{then:.0f} to {now:.0f}, {now / then - 1:+.0%}"

    print("From the other build to this one:\n")
    print_table([["Side", *costs], *([side, *(change(path, stages) for path in costs)]
                                     for side, stages in STAGES.items())])


def print_stages(build: Build, rounds: int, other: Optional[Path]) -> None:
    programs = [build.program("path_cost"), *([other / "test/bench/path_cost"] if other else [])]
    with closing(Lab(build)) as lab:
        cycles, *earlier = measure(lab, programs, rounds)
    hz, costs = cycles["hz"], {path: by_stage(cycles, path) for path in WIRE_BYTES}
    print(f"Cycles of a {hz / 1e9:.2f} GHz clock for one data packet:\n")
    print_table([["Stage", *costs],
                 *([f"{side}: {stage}", *(f"{cost[stage]:.0f}" for cost in costs.values())]
                   for side, stages in STAGES.items() for stage in stages)])
    print("Projected cores for the transport alone, sender / receiver:\n")
    print_table([["Line rate", *costs],
                 *([f"{gbps} Gb/s", *(cores(costs[path], path, gbps, hz) for path in costs)]
                   for gbps in LINE_GBPS)])
    if earlier:
        print_change(costs, earlier[0])
