# SPDX-License-Identifier: BSD-3-Clause
"""Figures as Markdown."""
from statistics import median

from .rounds import Contender, Row, Samples

TIMES = ("us", "ns")


def print_table(lines: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines)]
    for line in (lines[0], ["-" * width for width in widths], *lines[1:]):
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print()


def describe(figures: list[float]) -> str:
    spec = ".1f" if max(figures) >= 10 else ".2f"
    if len(figures) == 1:
        return f"{figures[0]:{spec}}"
    return f"{median(figures):{spec}} ({min(figures):{spec}} to {max(figures):{spec}})"


def judge(row: Row, value: float) -> str:
    if row.at_least is not None:
        return f">= {row.at_least:.3g}: {'met' if value >= row.at_least else 'MISSED'}"
    if row.at_most is not None:
        return f"<= {row.at_most:.3g}: {'met' if value <= row.at_most else 'MISSED'}"
    return ""


def best_peer(row: Row, samples: Samples) -> Contender:
    return (min if row.unit in TIMES else max)(row.peers, key=lambda peer: median(samples[peer]))


def cells(row: Row, samples: Samples) -> list[str]:
    value = median(samples[row.ours])
    comparison = ["", "", ""]
    if row.peers:
        peer = best_peer(row, samples)
        value /= median(samples[peer])
        comparison = [peer.name, describe(samples[peer]), f"{value:.2f}"]
    return [row.ours.name, row.unit, describe(samples[row.ours]), *comparison, judge(row, value)]


def print_rows(rows: list[Row], samples: Samples) -> None:
    print_table([["uroce", "Unit", "Figure", "Best peer", "Figure", "Ratio", "Target"],
                 *(cells(row, samples) for row in rows)])
    beaten = {peer: row.unit for row in rows for peer in row.peers
              if peer is not best_peer(row, samples)}
    if beaten:
        print_table([["Other peers", "Unit", "Figure"],
                     *([peer.name, unit, describe(samples[peer])]
                       for peer, unit in beaten.items())])
