# SPDX-License-Identifier: BSD-3-Clause
"""uroced --impair and uroce impair."""
import re
from collections import Counter

import pytest

from harness import TWO_WORKERS, Pair
from harness.mix import run_mix
from harness.process import System

EVERYTHING = "loss=2%,duplicate=2%,reorder=2%,corrupt=2%,mark=2%;delay=300us,opcode=RC_ACK"
EFFECTS = ["lost", "duplicated", "reordered", "corrupted", "marked", "delayed"]


def totals(hosts):
    return sum((Counter(host.counters()) for host in set(hosts)), Counter())


@pytest.mark.parametrize("link, options", [
    ("loop", f"--impair {EVERYTHING}"),
    ("memif", f"--impair {EVERYTHING} {TWO_WORKERS}"),
    ("memif", f"--impair dir=rx,{EVERYTHING},dir=rx"),
    ("udp", f"--impair {EVERYTHING} {TWO_WORKERS}"),
    ("udp", f"--impair dir=rx,{EVERYTHING},dir=rx"),
], ids=["loop", "transmitted", "received", "udp_transmitted", "udp_received"])
def test_every_byte_survives_every_effect(lab, build, link, options):
    pair = Pair(*[lab.loop(options)] * 2) if link == "loop" else getattr(lab, link)(options)
    run_mix(pair, build, "-q 4 -r 5")
    counters = totals(pair)
    assert all(counters[f"impair_{effect}"] > 0 for effect in EFFECTS), counters
    assert counters["impair_overflowed"] == 0
    assert counters["rx_bad_icrc"] > 0 and counters["rx_ce_marks"] > 0


def test_an_exact_rule_and_its_end(memif, build):
    """The mix starts at this PSN."""
    rule = "loss,psn=0xffff85,opcode=0-11,nth=1"
    host = memif.client
    assert host.uroce("impair").stdout == "off\n"
    host.uroce("impair", rule)
    assert host.uroce("impair").stdout == rule + "\n"
    assert host.device()["impairment"] == rule and rule in host.uroce("status").stdout
    run_mix(memif, build, "-w -q 1 -r 2")
    assert host.counters()["impair_lost"] == 1 and host.counters()["retransmits"] > 0

    host.uroce("impair loss")
    host.uroce("impair off")
    run_mix(memif, build, "-r 2")
    assert host.device()["impairment"] is None and host.counters()["impair_lost"] == 1


def test_a_sleeping_worker_sends_a_delayed_frame(lab):
    """Nothing else would wake it: UD has no timers."""
    host = lab.loop("--impair delay=20ms")
    _, client = Pair(host, host).run("ibv_ud_pingpong -p {port} -g 1 -s 64 -n 3 -e")
    assert float(re.search(r"([\d.]+) usec/iter", client.stdout)[1]) >= 40000
    assert host.counters()["impair_delayed"] == 6


def test_connecting_on_the_loop_port_is_impaired_too(lab):
    host = lab.loop("--impair loss,qp=1,nth=1")
    Pair(host, host).run("rping -s -a {ip} -p {port} -C 1", "rping -c -a {ip} -p {port} -C 1",
                         cm=True)
    assert host.counters()["impair_lost"] == 1


def test_a_mistake_gets_one_line_and_changes_nothing(lab, build):
    host = lab.loop("--impair loss=1%")
    for spec, cure in [("los=1%", "use loss,"), ("loss=1", "as in 1%"),
                       ("loss=1%" * 99, "shorten")]:
        for process in (host.uroce("impair", spec, check=False),
                        lab.user.run(build.uroced, "--impair", spec, check=False)):
            assert process.returncode == 2
            assert cure in process.stderr and process.stderr.count("\n") == 1
    assert "no such device" in host.uroce("impair --device eth0 off", check=False).stderr
    assert host.device()["impairment"] == "loss=1%"


@pytest.mark.root
def test_another_user_may_look_but_not_change(lab):
    host = lab.launch(lab.root, [], "127.0.0.1", "::1").wait_ready()
    host.socket.chmod(0o666)
    host.system = System(lab, "other")
    assert "own user or root" in host.uroce("impair loss", check=False).stderr
    assert host.uroce("impair").stdout == "off\n"
