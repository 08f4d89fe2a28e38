# SPDX-License-Identifier: BSD-3-Clause
"""The connection manager as the network sees it."""
import signal
import struct

import pytest

from harness import Pair, cm, wait_until
from harness.build import SOURCE
from harness.frames import icrc
from harness.pcaps import MAD

pytestmark = pytest.mark.root

RECORDED_PORT = 7174


@pytest.mark.parametrize("message", ["REQ", "REP", "RTU", "DREQ", "DREP", "SIDR_REQ", "SIDR_REP"])
def test_an_exchange_survives_the_loss_of(af_packet, lan, build, message):
    loss = cm.lose(lan, message)
    modes = ("offer", "look") if "SIDR" in message else ("serve", "call")
    cm.run_peers(af_packet, build, *modes, 1)
    assert loss.dropped() == 1


def test_a_refusal_survives_its_loss(af_packet, lan, build):
    loss = cm.lose(lan, "REJ")
    assert cm.call_in_vain(af_packet.client, build, af_packet.server.ip) == "REJECTED 8"
    assert loss.dropped() == 1


def test_a_plea_for_time_survives_its_loss(af_packet, lan, build):
    loss = cm.lose(lan, "MRA")
    server, client = cm.start_peers(af_packet, build, "deaf", "call", 1)
    wait_until(lambda: af_packet.client.counters()["cm_rx_messages"], "the second MRA")
    server.close_stdin()
    assert "REJECTED, status 28" in client.wait(check=False).stderr
    assert loss.dropped() == 1


def test_tshark_decodes_every_message(af_packet, lan, build):
    host = af_packet.server
    capture = lan.capture(host)
    for pair in af_packet, af_packet.swapped():
        cm.run_peers(pair, build, "serve", "call", 1)
        cm.run_peers(pair, build, "offer", "look", address="{ip6}")
    cm.run_program(af_packet, "rping-ipv6")
    server, client = cm.start_peers(af_packet, build, "deaf", "call", 1)
    wait_until(lambda: host.counters()["cm_rx_duplicate"], "a repeated request")
    server.stop(signal.SIGKILL)
    client.wait(check=False)
    assert cm.decoded_messages(capture, host) == set(cm.ATTRIBUTES)


@pytest.mark.parametrize("address, dscp, hops", [("{ip}", "ip.dsfield.dscp", "ip.ttl"),
                                                 ("{ip6}", "ipv6.tclass.dscp", "ipv6.hlim")])
def test_both_ends_mark_packets_alike(af_packet, lan, build, address, dscp, hops):
    capture = lan.capture(af_packet.server)
    cm.run_peers(af_packet, build, "serve", "call", 1, 26 << 2, address=address)
    ports = capture.fields("infiniband.cm.req.ip_cm.sport", "infiniband.cm.req.serviceid.dport",
                           where="infiniband.cm.req.serviceid")[0]
    label = (int(ports[0], 0) * 31 + int(ports[1], 0)) & 0xfffff
    source_port = 0xc000 | (label & 0x3fff) ^ (label >> 14)
    rows = capture.fields("infiniband.bth.destqp", "eth.src", "udp.srcport", dscp, hops)
    assert {row[3:] for row in rows} == {("26", "64")}
    data = {row[1:3] for row in rows if int(row[0], 0) != 1}
    assert data == {(host.device()["mac"], str(source_port)) for host in af_packet}


def test_starting_psns_follow_no_pattern(af_packet, lan, build):
    capture = lan.capture(af_packet.server)
    cm.run_peers(af_packet, build, "serve", "call", 16)
    for field in "infiniband.cm.req.startpsn", "infiniband.cm.rep.startpsn":
        psns = [int(row[0], 0) for row in capture.fields(field, where=field)]
        assert len({after - before for before, after in zip(psns, psns[1:])}) >= 14
        assert max(psns) - min(psns) > 1 << 21


@pytest.mark.parametrize("lan", ["af_packet", "udp"], indirect=True)
def test_a_group_joined_by_address_gets_its_datagrams(lan):
    member, sender = lan.hosts(2)
    command = "mckey -m 239.1.2.3 -C 5 -b"
    receiver = member.start(f"stdbuf -oL {command}", member.ip)
    receiver.wait_for_output("joined dgid: ::ffff:239.1.2.3")
    sender.run(command, sender.ip, "-s")
    assert "return status 0" in receiver.wait().stdout


def test_a_flood_of_requests_is_held_to_the_backlog(lan, build):
    """They are copies of one that Linux sent from host 1 to host 2."""
    (stranger, _), (host, caller) = lan.node(), lan.hosts(2)
    request = bytearray((SOURCE / "pcaps/softroce/cm-rping.pcap").read_bytes()[40:40 + MAD + 256])
    listener = host.start(build.program("cm_peer"), "deaf", host.ip, RECORDED_PORT, 8)
    host.wait_for_listener(listener, RECORDED_PORT, cm=True)
    wire = stranger.raw_socket()
    wire.bind(("eth0", 0))
    for number in range(1, 2001):
        struct.pack_into("!I", request, MAD + 24, number)
        struct.pack_into("!I", request, MAD + 24 + 32, number << 8)
        wire.send(request + struct.pack("<I", icrc(request[14:])))
        if number % 200 == 0:
            wait_until(lambda: host.counters()["cm_rx_messages"] == number, "the requests so far")

    status = host.status()
    assert (status["listeners"][0]["waiting"], status["cm_connections"]) == (8, 8)
    assert host.counters()["cm_rx_backlog_full"] == 2000 - 8
    cm.run_program(Pair(host, caller), "rping")
