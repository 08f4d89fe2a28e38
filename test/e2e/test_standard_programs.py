# SPDX-License-Identifier: BSD-3-Clause
"""Debian's own verbs programs between two daemons."""
import re
from ipaddress import IPv6Address
from pathlib import Path

import pytest

from harness import TWO_WORKERS, Pair, SharedHost
from harness.pcaps import ACK
from harness.ports import segment_trains
from harness.standard import PERFTESTS, STANDARD_PROGRAMS, run_standard

SOME = ["ibv_rc_pingpong -e", "ib_write_bw", "ib_read_bw"]
LINKS = ["memif", "af_packet", "udp"]


def is_long(link, program):
    return link == "nic" or link == "af_packet" and program not in (*SOME, "ibv_ud_pingpong")


@pytest.fixture(scope="module", params=[*LINKS, pytest.param("nic", marks=pytest.mark.long)])
def pair(request, module_lab):
    if request.param == "udp":
        return Pair(*module_lab.lan(port="udp").hosts(2, kind=SharedHost))
    return getattr(module_lab, request.param)()


def test_devinfo_describes_an_active_roce_port(pair):
    info = pair.server.run("ibv_devinfo -v").stdout
    for line in (r"hca_id:\s+uroce0", r"state:\s+PORT_ACTIVE", r"link_layer:\s+Ethernet",
                 r"GID\[ +0\]:\s+fe80:.*RoCE v2",
                 rf"GID\[ +1\]:\s+::ffff:{pair.server.ip}, RoCE v2",
                 rf"GID\[ +2\]:\s+{pair.server.ip6}, RoCE v2"):
        assert re.search(line, info), line


def test_memif_takes_no_privileges(memif):
    status = Path(f"/proc/{memif.server.daemon.pid}/status").read_text()
    assert re.search(r"^CapEff:\s+0+$", status, re.MULTILINE)
    assert re.search(r"^HugetlbPages:\s+0 kB", status, re.MULTILINE)
    assert memif.server.run("id -u").stdout.strip() != "0"


@pytest.mark.unsanitized  # as users run them; the tests below run some under the sanitizers
@pytest.mark.parametrize("pair, program", [
    pytest.param(link, program, marks=[pytest.mark.long] * is_long(link, program))
    for link in (*LINKS, "nic") for program in STANDARD_PROGRAMS],
    indirect=["pair"], scope="module")
def test_program(pair, program):
    run_standard(pair, program)


@pytest.mark.unsanitized
@pytest.mark.parametrize("pair", ["memif", "udp"], indirect=True)
@pytest.mark.parametrize("program", [name for name in PERFTESTS if "write" not in name])
def test_perftest_with_events(pair, program):
    """ib_send_lat's CQs share a channel, and it takes each event to be the one that it awaits."""
    size = "" if "atomic" in program else "-s 8"
    _, client = pair.run(f"{program} -e -x 1 -F -n 500 {size} -p {{port}}")
    assert re.search(r"^ 8 +500 +\d", client.stdout, re.MULTILINE), client.report()


@pytest.mark.unsanitized
@pytest.mark.parametrize("gid, group", [(1, "::ffff:239.1.2.3"), (2, "ff05::123")])
def test_perftest_with_multicast(pair, gid, group):
    """Its own group is IPv6 whatever the GID, and of a scope that does not leave the host."""
    mgid = ":".join(map(str, IPv6Address(group).packed))
    pair.run(f"ib_send_bw -c UD -g -x {gid} -M {mgid} -F -n 100 -p {{port}}")


@pytest.mark.parametrize("program", SOME)
def test_over_ipv6(pair, program):
    run_standard(pair, program, ipv6=True)


@pytest.mark.parametrize("link", LINKS)
def test_with_two_workers(lab, link):
    pair = getattr(lab, link)(TWO_WORKERS)
    assert len(pair.server.status()["workers"]) == 2
    for program in SOME:
        run_standard(pair, program)


def test_in_jumbo_frames(lab):
    lan = lab.lan(mtu=9000)
    pair = Pair(*lan.hosts(2))
    capture = lan.capture(pair.server)
    run_standard(pair, "ib_write_bw")
    assert max(map(len, capture.frames())) == 14 + 20 + 8 + 12 + 16 + 4096 + 4


@pytest.mark.parametrize("program", ["ibv_rc_pingpong", "ib_write_bw", "ib_read_bw"])
@pytest.mark.parametrize("lan", ["af_packet", "udp"], indirect=True)
def test_with_loss(lan, program):
    pair = Pair(*lan.hosts(2))
    segment_trains(pair)
    # A pingpong ends without a handshake, so nobody is left to repeat its last ACK.
    spared = f"@th,64,8 != {ACK}" if program == "ibv_rc_pingpong" else ""
    loss = lan.drop(f"{spared} numgen inc mod 37 == 5")
    run_standard(pair, program)
    assert loss.dropped() > 0
    assert sum(host.counters()["retransmits"] for host in pair) > 0


def test_three_hosts_share_a_bridge(lan):
    first, second, third = lan.hosts(3)
    for pair in Pair(first, second), Pair(first, third), Pair(second, third):
        run_standard(pair, "ibv_rc_pingpong")
