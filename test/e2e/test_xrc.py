# SPDX-License-Identifier: BSD-3-Clause
"""XRC and RDMA FLUSH between two daemons, and as tshark and `uroce inspect` read them."""
import json
import re
import subprocess

import pytest

from harness import Pair
from harness.ports import segment_trains
from harness.standard import PERFTESTS, run_standard

BTH = 20 + 8  # in an IPv4 packet
AFTER_BTH = BTH + 12


def run_peers(pair, program):
    return pair.run(f"{program} serve {{ip}} {{port}}", f"{program} call {{ip}} {{port}}", cm=True)


def inspect(lab, build, capture):
    return json.loads(lab.root.run(build.uroce, "inspect", "--json", capture.save()).stdout)


@pytest.fixture(scope="module")
def hosts(module_lab):
    return module_lab.memif()


@pytest.mark.unsanitized  # as users run them
@pytest.mark.parametrize("program", PERFTESTS)
def test_perftest(hosts, program):
    run_standard(hosts, f"{program} -c XRC")


@pytest.mark.parametrize("option", ["", "-e"])
def test_xsrq_pingpong(hosts, option):
    before = hosts.server.counters()["rx_bytes"]
    for end in hosts.run(f"ibv_xsrq_pingpong -p {{port}} -g {{gid}} -n 20 -s 10000 {option}"):
        assert "success" in end.stdout, end.report()
    assert hosts.server.counters()["rx_bytes"] - before > 20 * 10000


def test_the_status_shows_both_qps_and_the_srq(loop, lab):
    port = lab.free_port()
    server = loop.start(f"ibv_xsrq_pingpong -p {port} -g 1")
    loop.wait_for_listener(server, port)
    [device] = loop.status()["devices"]
    assert sorted(qp["type"] for qp in device["qps"]) == ["XRC_RECV", "XRC_SEND"]
    [srq] = device["srqs"]
    assert srq["xrc_srqn"] > 0 and srq["receives_available"] > 0


@pytest.mark.parametrize("program", ["ib_write_bw", "ib_read_bw"])
def test_with_loss(lab, program):
    """As the ordinary user: perftest leaves files of fixed names in /tmp that no other may read."""
    lan = lab.lan(port="udp")
    pair = Pair(*lan.hosts(2))
    segment_trains(pair)
    loss = lan.drop("numgen inc mod 37 == 5")
    run_standard(pair, f"{program} -c XRC")
    assert loss.dropped() > 0


def libfabric_version():
    text = subprocess.check_output(["fi_info", "--version"], text=True)
    return tuple(map(int, re.search(r"libfabric: (\d+)\.(\d+)", text).groups()))


@pytest.mark.unsanitized
def test_libfabric_puts_xrc_qps_on_rc_ids(lan):
    pair = Pair(*lan.hosts(2))
    capture = lan.capture(pair.client)
    pingpong = "fi_pingpong -p verbs -e rdm -c -I 10 -S 4096"
    commands = f"{pingpong} -B {{port}}", f"{pingpong} -P {{port}} {{ip}}"
    env = {"FI_VERBS_PREFER_XRC": 1, "FI_OFI_RXM_USE_SRX": 1}
    if libfabric_version() < (1, 21):
        pair.run(*commands, env=env)
        assert sum(packet[BTH] == 160 for packet in capture.roce_packets()) >= 20  # SEND First
    else:
        # These no longer resolve the id's address first, which rdma-core refuses too.
        pair.start(*commands, env=env)[1].wait_for_output("the id has no device yet")


def test_a_connection_on_the_wire(lab, lan, build):
    pair = Pair(*lan.hosts(2))
    capture = lan.capture(pair.client)
    server, _ = run_peers(pair, build.program("xrc_peer"))
    qpn, srqn = map(int, re.findall(r"\d+", server.stdout))

    def numbers(*names, where):
        rows = capture.fields(*(f"infiniband.{name}" for name in names), where=where)
        return {tuple(int(value, 0) for value in row) for row in rows}

    assert numbers("cm.req.transpsvctype", "cm.req.ext_transport",
                   where="infiniband.cm.req") == {(3, 1)}
    assert numbers("cm.rep.localqpn", "cm.rep.localeecn", where="infiniband.cm.rep") == {(0, qpn)}
    # SEND First, Middle and Last, and Acknowledge.
    assert numbers("bth.opcode",
                   where="infiniband.bth.destqp > 1") == {(160,), (161,), (162,), (177,)}
    assert {packet[AFTER_BTH:AFTER_BTH + 5] for packet in capture.roce_packets()
            if packet[BTH] in (160, 161, 162)} == {srqn.to_bytes(4, "big") + b"x"}

    [connection] = inspect(lab, build, capture)["connections"]
    assert connection["type"] == "XRC"
    assert qpn in [end["qpn"] for end in connection["ends"]]
    [direction] = connection["directions"]
    assert direction["xrc_srqns"] == [srqn]
    assert direction["operations"]["send"] == {"messages": 1, "bytes": 3000}
    text = lab.root.run(build.uroce, "inspect", capture.save()).stdout
    assert re.search(rf"to SRQ +{srqn:#x}\n.*retransmissions", text, re.DOTALL)


def test_a_flush_on_the_wire(lab, lan, build):
    pair = Pair(*lan.hosts(2))
    capture = lan.capture(pair.client)
    run_peers(pair, build.program("flush_peer"))
    assert {packet[AFTER_BTH:AFTER_BTH + 4].hex() for packet in capture.roce_packets()
            if packet[BTH] == 0x1c} == {"00000001", "00000011"}
    [connection] = inspect(lab, build, capture)["connections"]
    assert connection["directions"][0]["operations"]["flush"]["messages"] == 3
