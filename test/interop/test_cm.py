# SPDX-License-Identifier: BSD-3-Clause
"""Connecting through rdma_cm between uroce and Soft-RoCE."""
import pytest

from harness import Pair, cm


@pytest.mark.parametrize("name", cm.PROGRAMS)
def test_program(mixed_pair, name):
    cm.run_program(mixed_pair, name)


def test_qperf(mixed_pair):
    cm.run_qperf(mixed_pair)


def test_linux_still_prints_the_transcript(softroce, build):
    cm.check_transcript(softroce, build)


def test_a_missing_listener_refuses(mixed_pair, build):
    server, client = mixed_pair
    assert cm.call_in_vain(client, build, server.ip) == "REJECTED 8"
    assert cm.call_in_vain(client, build, server.ip, mode="look") == "UNREACHABLE 1"


def test_linux_hears_of_a_killed_program(softroce, lan, build):
    cm.check_death(Pair(softroce, lan.host()), build, victim=1)


def test_every_message_may_be_lost_once(mixed_pair, lan, build):
    cm.check_loss_of_each_message(mixed_pair, lan, build)
