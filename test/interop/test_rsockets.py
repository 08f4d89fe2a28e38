# SPDX-License-Identifier: BSD-3-Clause
"""Our rsockets against rdma-core's own on Soft-RoCE."""
import pytest

from harness import Pair, SoftRoce, rsockets
from harness.marks import on_each_interface_port


@on_each_interface_port
def test_streams(mixed_pair, build):
    rsockets.run_stream(mixed_pair, "rstream", "-T b -B 20000 -S 700 -C 500 -I 1")
    rsockets.run_stream(mixed_pair, "riostream", "-T b -S 30000 -C 1 -I 3")
    rsockets.run_cases(mixed_pair, build, "serve", "call")


@on_each_interface_port
def test_udpong(mixed_pair, build):
    rsockets.run_udpong(mixed_pair, build, 100, mixed_pair.server.ip)


@pytest.mark.long
@on_each_interface_port
def test_rcopy(mixed_pair, lab):
    (shared := lab.dir / "shared").mkdir()
    shared.chmod(0o777)
    folder = "/var/tmp" if isinstance(mixed_pair.server, SoftRoce) else shared
    rsockets.run_rcopy(mixed_pair, lab.dir / "source", f"{folder}/{lab.dir.name}", 1_000_000)


@pytest.mark.long
@on_each_interface_port
def test_iperf3_under_librspreload(softroce, lan):
    """With rdma-core 44's rsockets the server hangs, whoever the client is."""
    rsockets.run_iperf3(Pair(lan.host(), softroce), "", 4_000_000)
