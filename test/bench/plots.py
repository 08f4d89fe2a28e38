# SPDX-License-Identifier: BSD-3-Clause
"""Goodput by message size, number of QPs and loss, side by side in one SVG file."""
import subprocess
from pathlib import Path
from statistics import median
from typing import NamedTuple

from . import rows, tcp
from .rounds import Contender, Samples

SIZES = {64: "64", 1024: "1K", 4096: "4K", 65536: "64K", 2**20: "1M"}
QPS = (1, 16, 256, 10000)
LOSSES = (0, 0.1, 1, 2, 5)


class Plot(NamedTuple):
    axis: str  # gnuplot's commands
    curves: dict[str, dict[float, Contender]]


TICS = ", ".join(f"'{label}' {size}" for size, label in SIZES.items())
PLOTS = [
    Plot(f"set xlabel 'Message size, bytes'; set logscale x; set xtics ({TICS})", {
        "in process": {size: rows.in_process(f"ib_write_bw -s {size}") for size in SIZES},
        "daemons": {size: rows.daemons(f"ib_write_bw -s {size}") for size in SIZES},
        "UCX over TCP": {size: Contender(f"UCX over TCP, {size} B", tcp.ucx_gbps, size=size)
                         for size in SIZES}}),
    Plot("set xlabel 'Busy QPs'; set xtics auto", {
        "4 KiB, in process": {count: rows.many_qps(count, count) for count in QPS}}),
    Plot("set xlabel 'Loss each way, %'; unset logscale x", {
        "64 KiB, daemons": {percent: rows.lossy_writes(percent) for percent in LOSSES}}),
]
CONTENDERS = [each for plot in PLOTS for curve in plot.curves.values() for each in curve.values()]


def draw(samples: Samples, path: Path) -> None:
    """Medians, with bars from the lowest to the highest."""
    script = ["set terminal svg size 1080,340 font 'sans-serif,12' background 'white'",
              f"set multiplot layout 1,{len(PLOTS)}",
              "set grid; set key above; set yrange [0:*]; set ylabel 'Gb/s of WRITEs'"]
    for plot in PLOTS:
        script += [plot.axis, "plot " + ", ".join(
            f"'-' with yerrorlines pointtype 7 pointsize 0.5 title '{name}'"
            for name in plot.curves)]
        for curve in plot.curves.values():
            script += [f"{x} {median(samples[each])} {min(samples[each])} {max(samples[each])}"
                       for x, each in curve.items()] + ["e"]
    path.write_text(subprocess.run(["gnuplot"], input="\n".join([*script, "unset multiplot\n"]),
                                   stdout=subprocess.PIPE, text=True, check=True).stdout)
