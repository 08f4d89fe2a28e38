# SPDX-License-Identifier: BSD-3-Clause
"""An engine inside the program, with Soft-RoCE at the other end."""
import pytest

from harness import Pair
from harness.in_process import lan_host
from harness.marks import on_each_interface_port
from harness.mix import run_mix
from harness.standard import PERFTESTS, run_standard

pytestmark = on_each_interface_port


def test_data(softroce, lan, build):
    run_mix(Pair(lan_host(lan), softroce), build, "-r 3 -s 6000 -t 18")


@pytest.mark.parametrize("program", ["ibv_rc_pingpong", *PERFTESTS])
def test_program(softroce, lan, program):
    """The latency tests send both ways. Of the others, rxe's side starts some and ours the rest."""
    pair = Pair(lan_host(lan), softroce)
    run_standard(pair.swapped() if program in ("ib_send_bw", "ib_read_lat") else pair, program)
