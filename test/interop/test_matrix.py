# SPDX-License-Identifier: BSD-3-Clause
"""The interop matrix, with Soft-RoCE as the other stack."""
import pytest

from harness import Pair, SoftRoce
from harness.matrix import MATRIX

LONG = {"cm-ib_send_lat", "cm-ib_read_bw", "cm-ib_atomic_lat", "cm-rping-own-qp"}
ON_AF_PACKET_TOO = {"ibv_ud_pingpong", "ib_write_bw", "ib_read_bw-ipv6", "cm-rping"}


@pytest.fixture(scope="module")
def hosts(guest, module_lab):
    lan = module_lab.lan()
    linux = SoftRoce(guest, lan)
    return {port: Pair(lan.host(port=port), linux) for port in ("udp", "af_packet")}


def is_long(port, name):
    return name in LONG if port == "udp" else name not in ON_AF_PACKET_TOO


@pytest.mark.parametrize("server", ["uroce_serves", "rxe_serves"])
@pytest.mark.parametrize("port, case", [
    pytest.param(port, case, id=f"{port}-{case.name}",
                 marks=[pytest.mark.long] * is_long(port, case.name))
    for port in ("udp", "af_packet") for case in MATRIX])
def test_case(hosts, port, case, server):
    case.run(hosts[port] if server == "uroce_serves" else hosts[port].swapped())
