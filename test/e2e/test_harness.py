# SPDX-License-Identifier: BSD-3-Clause
"""The harness itself: a fault that it missed would let every other test pass."""
import os
import signal
import socket
from pathlib import Path

import pytest

from harness import Lab, wait_until

SEND_DATAGRAMS = """
import socket, sys
sender = socket.socket(type=socket.SOCK_DGRAM)
for _ in range(5):
    sender.sendto(bytes(16), (sys.argv[1], 4791))
"""


def test_programs_run_as_an_ordinary_user_who_can_read_the_build(lab, build):
    assert lab.user.run("id -u").stdout.strip() != "0"
    assert lab.user.run("find", build.dir, "!", "-readable").stdout == ""


def test_a_failing_program_fails_the_test_and_shows_its_output(lab):
    with pytest.raises(AssertionError, match=r"status 3\)\nsorry"):
        lab.user.run("sh -c 'echo sorry >&2; exit 3'")


def test_a_sanitizer_report_fails_the_test(build):
    lab = Lab(build)
    lab.user.run("sh -c 'echo a.c:1:2: runtime error: overflow >&2'")
    with pytest.raises(AssertionError, match="overflow"):
        lab.close()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_daemon_that_ends_unasked_fails_the_test(build, number):
    lab = Lab(build)
    lab.loop().daemon.stop(number)
    with pytest.raises(AssertionError, match=r"uroced .*\(status"):
        lab.close()


def test_nothing_outlives_its_lab(build):
    lab = Lab(build)
    child = Path("/proc", lab.user.run("sh -c 'sleep 600 & echo $!'").stdout.strip())
    assert (child / "cwd").exists()
    lab.close()
    wait_until(lambda: not os.path.lexists(child) or ") Z " in (child / "stat").read_text(),
               "the end of the orphan")
    assert not lab.dir.exists()


def test_a_port_is_given_out_once(lab):
    ports = [lab.free_port() for _ in range(3)]
    assert len(set(ports)) == 3
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", ports[0]))


@pytest.mark.root
def test_the_bridge_loses_what_it_is_told_to(lan):
    (sender, _), (receiver, address) = lan.node(), lan.node()
    sent, received = lan.capture(sender), lan.capture(receiver)
    loss = lan.drop(sender=sender, first=2)
    sender.run("python3 -c", SEND_DATAGRAMS, address.ip)

    def count(capture):
        return len(capture.fields("ip.dst", where="udp.dstport == 4791 && !icmp"))

    wait_until(lambda: count(received) == 3, "three datagrams")
    assert (count(sent), loss.dropped()) == (5, 2)
