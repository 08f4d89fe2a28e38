# SPDX-License-Identifier: BSD-3-Clause
"""Prints uroce beside its peers, as medians of rounds in which all take turns on two cores."""
import argparse
import os
import re
import sys
from contextlib import closing
from pathlib import Path

from harness import Build, Unavailable
from harness.build import BUILD_TREE

from . import plots
from .rounds import Row, take_samples
from .rows import ROWS
from .stages import print_stages
from .table import print_rows


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def chosen_rows(words: list[str]) -> list[Row]:
    def matches(row: Row) -> bool:
        text = f"{row.group} {row.ours.name}".lower()
        return any(all(part in text for part in word.lower().split("+")) for word in words)
    return [row for row in ROWS if (matches(row) if words else row.by_default)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--rounds", type=positive, default=5, help="default: 5")
    parser.add_argument("--seconds", type=positive, default=2, help="of one turn; default: 2")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--plots", type=Path, metavar="SVG",
                         help="draw goodput by message size, QP count and loss instead")
    instead.add_argument("--stages", action="store_true",
                         help="print the cycles for a packet by stage instead")
    parser.add_argument("--against", type=lambda text: Path(text).resolve(), metavar="BUILD",
                        help="with --stages: compare with another commit's build folder")
    groups = ", ".join(dict.fromkeys(row.group for row in ROWS))
    parser.add_argument("words", nargs="*",
                        help=f"only the rows of these groups ({groups}) or with one of these "
                        "words; udp-bandwidth+read+4200 asks for all three")
    args = parser.parse_args()
    if args.against and not args.stages:
        parser.error("--against goes with --stages")
    if not chosen_rows(args.words):
        parser.error("no row has any of these words")
    return args


def run(build: Build, args: argparse.Namespace) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{model[1] if model else os.uname().machine}, {len(os.sched_getaffinity(0))} cores"
    if args.plots:
        plots.draw(take_samples(build, plots.CONTENDERS, args.rounds, args.seconds), args.plots)
    elif args.stages:
        print_stages(build, args.rounds, args.against)
    else:
        rows = chosen_rows(args.words)
        samples = take_samples(build, (each for row in rows for each in (row.ours, *row.peers)),
                               args.rounds, args.seconds)
        print(f"\n{machine}. Median (lowest to highest) of {args.rounds} rounds.\n")
        print_rows(rows, samples)


def main() -> None:
    args = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with closing(Build(BUILD_TREE)) as build:
        try:
            run(build, args)
        except (AssertionError, TimeoutError, Unavailable) as error:
            sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
