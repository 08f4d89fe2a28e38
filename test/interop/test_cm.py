# SPDX-License-Identifier: BSD-3-Clause
"""Connecting through rdma_cm between uroce and Soft-RoCE."""
import pytest

from harness import Pair, SoftRoce, cm, wait_until
from harness.marks import on_each_interface_port


def test_linux_still_prints_the_transcript(softroce, build):
    cm.check_transcript(softroce, build)


@on_each_interface_port
def test_a_missing_listener_refuses(mixed_pair, build):
    server, client = mixed_pair
    assert cm.call_in_vain(client, build, server.ip) == "REJECTED 8"
    assert cm.call_in_vain(client, build, server.ip, mode="look") == "UNREACHABLE 1"


@on_each_interface_port
def test_the_doctor_finds_linux_answering(softroce, lan):
    assert "connection manager answers" in lan.host().uroce("doctor", softroce.ip).stdout


@on_each_interface_port
def test_linux_hears_of_a_killed_program(softroce, lan, build):
    cm.check_death(Pair(softroce, lan.host()), build, victim=1)


@pytest.mark.parametrize("server", ["uroce", pytest.param("rxe", marks=pytest.mark.long)])
@on_each_interface_port
def test_every_message_may_be_lost_once(softroce, lan, build, server):
    pair = Pair(lan.host(), softroce)
    losses = [cm.lose(lan, message) for message in ("REQ", "REP", "RTU", "DREQ", "DREP")]
    cm.run_peers(pair if server == "uroce" else pair.swapped(), build, "serve", "call", 1)
    assert [loss.dropped() for loss in losses] == [1] * 5


@pytest.mark.long
def test_linux_too_finds_a_host_with_no_rdma_unreachable(softroce, lan, build):
    _, address = lan.node()
    assert cm.call_in_vain(softroce, build, address.ip) == "UNREACHABLE -110"


def test_with_a_larger_mtu_than_ours(guest, lab, build):
    lan = lab.lan(mtu=9000)
    host, linux = lan.host(), SoftRoce(guest, lan)
    host.system.ip("link set eth0 mtu 1500")
    wait_until(lambda: host.device()["roce_mtu"] == 1024, "the new MTU")
    pair = Pair(linux, host)
    cm.run_program(pair, "rping")
    _, caller = cm.start_peers(pair.swapped(), build, "hold", "stay")
    assert "REJECTED, status 26" in caller.wait(check=False).stderr
