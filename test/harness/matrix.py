# SPDX-License-Identifier: BSD-3-Clause
"""The interop matrix: stock programs between uroce and another RoCE stack, with each as the server.

The Soft-RoCE tests and test/interop/hardware both run it.
"""
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from . import cm
from .host import Pair
from .standard import STANDARD_PROGRAMS, run_standard


class Case(NamedTuple):
    name: str
    run: Callable[[Pair], None]  # raises AssertionError or TimeoutError

    @property
    def needs_ipv6(self) -> bool:
        return "ipv6" in self.name


def _name(program: str) -> str:
    return program.replace(" ", "")


MATRIX = [
    *(Case(_name(program), partial(run_standard, program=program))
      for program in STANDARD_PROGRAMS),
    *(Case(f"{program}-ipv6", partial(run_standard, program=program, ipv6=True))
      for program in ("ibv_rc_pingpong", "ib_read_bw")),
    *(Case(f"cm-{name}", partial(cm.run_program, name=name)) for name in cm.PROGRAMS),
    Case("cm-qperf", cm.run_qperf),
]
