# SPDX-License-Identifier: BSD-3-Clause
"""Taking figures in turns."""
import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial

from harness import Build, Lab


class Contender:
    """`measure` takes a fresh lab, the seconds for one turn, and the arguments."""

    def __init__(self, name: str, measure: Callable[..., float], **arguments: object) -> None:
        self.name = name
        self.measure = partial(measure, **arguments)


Samples = dict[Contender, list[float]]


def take_samples(build: Build, contenders: Iterable[Contender], rounds: int,
                 seconds: int) -> Samples:
    """A contender that is named several times runs once a round."""
    samples: Samples = {contender: [] for contender in contenders}
    for number in range(rounds):
        # Every other round runs backwards, so that a drift in the machine favours nobody.
        for contender in reversed(samples) if number % 2 else samples:
            with closing(Lab(build)) as lab:
                figure = contender.measure(lab, seconds)
            samples[contender].append(figure)
            print(f"round {number + 1}: {contender.name}: {figure:.2f}", file=sys.stderr)
    return samples
