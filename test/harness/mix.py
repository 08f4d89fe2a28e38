# SPDX-License-Identifier: BSD-3-Clause
"""test/e2e/programs/mix.c: a mix of RC operations with every byte and completion checked."""
from .build import Build
from .host import Pair


def mix_command(build: Build, options: str = "") -> str:
    return f"{build.program('mix')} -p {{port}} {options}"


def run_mix(pair: Pair, build: Build, options: str = "") -> None:
    for end in pair.run(mix_command(build, options), timeout=120):
        assert end.stdout.startswith("verified "), end.report()
