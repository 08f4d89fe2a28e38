# SPDX-License-Identifier: BSD-3-Clause
"""The native API against Debian's rping on Soft-RoCE: SEND, READ and WRITE in both roles."""
import pytest

from harness import Pair
from harness.marks import on_each_interface_port

pytestmark = on_each_interface_port

RPING = "rping -a {ip} -p {port} -S 10000 -C 3 -V"


@pytest.fixture
def native(build):
    return [build.program("native_rping"), "{port}"]


def test_as_the_server(softroce, lan, native):
    server, _ = Pair(lan.host(), softroce).run(native, f"{RPING} -c", cm=True)
    assert server.stdout == "3 pings\n"


def test_as_the_client(softroce, lan, native):
    _, client = Pair(softroce, lan.host()).run(f"{RPING} -s", [*native, "{ip}"], cm=True)
    assert client.stdout == "3 pings\n"
