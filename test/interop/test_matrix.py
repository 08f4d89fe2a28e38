# SPDX-License-Identifier: BSD-3-Clause
"""The interop matrix, with Soft-RoCE as the other stack."""
import pytest

from harness import Pair, SoftRoce
from harness.matrix import MATRIX

LONG = {"cm-ib_send_lat", "cm-ib_read_bw", "cm-ib_atomic_lat", "cm-rping-own-qp"}


@pytest.fixture(scope="module")
def hosts(guest, module_lab):
    lan = module_lab.lan()
    return Pair(lan.host(), SoftRoce(guest, lan))


@pytest.mark.parametrize("server", ["uroce_serves", "rxe_serves"])
@pytest.mark.parametrize("case", [
    pytest.param(case, id=case.name, marks=[pytest.mark.long] * (case.name in LONG))
    for case in MATRIX])
def test_case(hosts, case, server):
    case.run(hosts if server == "uroce_serves" else hosts.swapped())
