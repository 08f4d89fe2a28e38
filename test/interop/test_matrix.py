# SPDX-License-Identifier: BSD-3-Clause
"""The interop matrix, with Soft-RoCE as the other stack."""
import pytest

from harness.matrix import MATRIX

LONG = {"cm-ib_send_lat", "cm-ib_read_bw", "cm-ib_atomic_lat", "cm-rping-own-qp"}


@pytest.mark.parametrize("case", [
    pytest.param(case, id=case.name, marks=[pytest.mark.long] * (case.name in LONG))
    for case in MATRIX])
def test_case(mixed_pair, case):
    case.run(mixed_pair)
