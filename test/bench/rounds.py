# SPDX-License-Identifier: BSD-3-Clause
"""Contenders, the rows that compare them, and taking figures in turns."""
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, Optional

from harness import Build, Lab


class Contender:
    """`measure` takes a fresh lab, the seconds for one turn, and the arguments.

    With `rounds`, it takes part in no more than so many.
    """

    def __init__(self, name: str, measure: Callable[..., float], rounds: int = sys.maxsize,
                 **arguments: object) -> None:
        self.name, self.rounds = name, rounds
        self.measure = partial(measure, **arguments)


class Sweep:
    """One start of the programs gives all their figures for a round."""

    def __init__(self, run: Callable[[Lab, int], Mapping[Any, float]]) -> None:
        self._run = run
        self._unused: dict[Hashable, float] = {}

    def take(self, lab: Lab, seconds: int, key: Hashable) -> float:
        if key not in self._unused:
            self._unused = dict(self._run(lab, seconds))
        return self._unused.pop(key)

    def once(self, name: str, key: Hashable) -> Contender:
        """For a figure that a link's rate decides, and the machine's drift does not."""
        return Contender(name, self.take, rounds=1, key=key)


@dataclass(frozen=True)
class Row:
    """The bounds are on ours divided by the best peer's or, with no peer, on ours."""
    group: str
    unit: str
    ours: Contender
    peers: Sequence[Contender] = ()
    at_least: Optional[float] = None
    at_most: Optional[float] = None
    by_default: bool = True


Samples = dict[Contender, list[float]]


def take_samples(build: Build, contenders: Iterable[Contender], rounds: int,
                 seconds: int) -> Samples:
    """A contender that is named several times runs once a round."""
    samples: Samples = {contender: [] for contender in contenders}
    for number in range(rounds):
        # Every other round runs backwards, so that a drift in the machine favours nobody.
        for contender in reversed(samples) if number % 2 else samples:
            if number >= contender.rounds:
                continue
            with closing(Lab(build)) as lab:
                figure = contender.measure(lab, seconds)
            samples[contender].append(figure)
            print(f"round {number + 1}: {contender.name}: {figure:.2f}", file=sys.stderr)
    return samples
