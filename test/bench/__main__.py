# SPDX-License-Identifier: BSD-3-Clause
"""Prints uroce beside its peers, as medians of rounds in which all take turns on two cores."""
import argparse
import os
import re
import statistics
import sys
from contextlib import closing
from pathlib import Path

from harness import Build, Lab, Unavailable
from harness.build import BUILD_TREE

from .rows import ROWS, Contender, Row

Samples = dict[Contender, list[float]]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def chosen_rows(words: list[str]) -> list[Row]:
    def matches(row: Row) -> bool:
        text = f"{row.group} {row.ours.name} {row.peer.name if row.peer else ''}".lower()
        return any(word.lower() in text for word in words)
    return [row for row in ROWS if (matches(row) if words else row.by_default)]


def take_samples(build: Build, rows: list[Row], rounds: int, seconds: int) -> Samples:
    samples: Samples = {each: [] for row in rows for each in (row.ours, row.peer) if each}
    for number in range(rounds):
        # Every other round runs backwards, so that a drift in the machine favours nobody.
        for contender in reversed(samples) if number % 2 else samples:
            with closing(Lab(build)) as lab:
                figure = contender.measure(lab, seconds)
            samples[contender].append(figure)
            print(f"round {number + 1}: {contender.name}: {figure:.2f}", file=sys.stderr)
    return samples


def describe(figures: list[float]) -> str:
    spec = ".1f" if max(figures) >= 10 else ".2f"
    return f"{statistics.median(figures):{spec}} ({min(figures):{spec}} to {max(figures):{spec}})"


def judge(row: Row, value: float) -> str:
    if row.at_least is not None:
        return f">= {row.at_least:g}: {'met' if value >= row.at_least else 'MISSED'}"
    if row.at_most is not None:
        return f"<= {row.at_most:g}: {'met' if value <= row.at_most else 'MISSED'}"
    return ""


def cells(row: Row, samples: Samples) -> list[str]:
    value = statistics.median(samples[row.ours])
    comparison = ["", "", ""]
    if row.peer:
        value /= statistics.median(samples[row.peer])
        comparison = [row.peer.name, describe(samples[row.peer]), f"{value:.2f}"]
    return [row.ours.name, row.unit, describe(samples[row.ours]), *comparison, judge(row, value)]


def print_table(lines: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines)]
    for line in (lines[0], ["-" * width for width in widths], *lines[1:]):
        print("|", " | ".join(map(str.ljust, line, widths)), "|")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--rounds", type=positive, default=5, help="default: 5")
    parser.add_argument("--seconds", type=positive, default=2, help="of one turn; default: 2")
    groups = ", ".join(dict.fromkeys(row.group for row in ROWS))
    parser.add_argument("words", nargs="*",
                        help=f"only the rows of these groups ({groups}) or with these words")
    args = parser.parse_args()
    rows = chosen_rows(args.words)
    if not rows:
        parser.error("no row has any of these words")

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with closing(Build(BUILD_TREE)) as build:
        try:
            samples = take_samples(build, rows, args.rounds, args.seconds)
        except (AssertionError, TimeoutError, Unavailable) as error:
            sys.exit(f"bench: {error}")

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"\n{model[1] if model else os.uname().machine}, {len(os.sched_getaffinity(0))} cores. "
          f"uroce runs over memif. Median (lowest to highest) of {args.rounds} rounds.\n")
    print_table([["uroce", "Unit", "Figure", "Peer", "Figure", "Ratio", "Target"],
                 *(cells(row, samples) for row in rows)])


if __name__ == "__main__":
    main()
