# SPDX-License-Identifier: BSD-3-Clause
"""rsockets: rdma-core's programs, iperf3 under its librspreload, and our own cases."""
import signal

import pytest

from harness import cm, rsockets


@pytest.fixture(scope="module")
def hosts(module_lab):
    return module_lab.memif()


@pytest.fixture(scope="module")
def udp_hosts(module_lab):
    return module_lab.udp()


@pytest.fixture(scope="module")
def cases(build):
    return build.program("rsocket_cases")


@pytest.mark.parametrize("program, options, address", [
    ("rstream", "-T b -S 100000 -C 10 -I 2", "{ip}"),
    ("rstream", "-T a -S 16 -C 1000 -I 2 -k 1", "{ip6}"),
    ("riostream", "-S 100000 -C 1 -I 10", "{ip}"),
])
def test_streams(hosts, program, options, address):
    rsockets.run_stream(hosts, program, options, address)


def test_rcopy(hosts, lab):
    (shared := lab.dir / "shared").mkdir()
    shared.chmod(0o777)
    rsockets.run_rcopy(hosts, lab.dir / "source", shared / "copy", 3_000_000)


@pytest.mark.parametrize("version", ["ip", "ip6"])
def test_udpong(udp_hosts, build, version):
    rsockets.run_udpong(udp_hosts, build, 200, getattr(udp_hosts.server, version))


@pytest.mark.parametrize("options", ["", "-R -P 3", "-u -b 100M -l 1000"])
def test_iperf3_under_librspreload(udp_hosts, options):
    rsockets.run_iperf3(udp_hosts, options, 2_000_000 if "-u" in options else 30_000_000)


@pytest.mark.parametrize("case", [
    "calls", "addresses", "without_blocking", "selecting", "endings", "options", "mappings",
    "threads", "interruptions", "fork", "bad_hellos", "bad_messages", "bad_addresses",
    # ASan takes the frames that a cancelled thread leaves for an overflow.
    pytest.param("cancellation", marks=pytest.mark.unsanitized)])
def test_stream_case(hosts, cases, case):
    hosts.server.run(cases, case, hosts.server.ip)


@pytest.mark.parametrize("case", ["boundaries", "stray_udp", "bad_datagrams"])
def test_datagram_case(loop, cases, case):
    loop.run(cases, case, loop.ip)


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_datagrams_go_by_ud(loop, cases, address):
    loop.run(cases, "echoes", address)
    assert loop.counters()["rx_packets"] >= 380


def test_a_stream_is_whole_under_loss(lab, build):
    pair = lab.memif("--impair loss=2%")
    rsockets.run_cases(pair, build, "serve", "call")
    assert sum(host.counters()["retransmits"] for host in pair) > 0


def test_a_short_stream_arrives_though_its_rtu_is_lost(lan, af_packet, build):
    loss = cm.lose(lan, "RTU")
    rsockets.run_cases(af_packet, build, "be_greeted", "greet")
    assert loss.dropped() == 1


def test_what_is_sent_before_exit_arrives(hosts, build):
    rsockets.run_cases(hosts, build, "sink", "exit_unclosed")


@pytest.mark.parametrize("victim, error", [
    ("program", "ECONNRESET"), ("own daemon", "ECONNRESET|ENODEV"),
    pytest.param("other daemon", "ETIMEDOUT", marks=pytest.mark.long)])
def test_a_stream_that_is_cut_short_gives_an_error(memif, cases, victim, error):
    reader, holder = memif.start([cases, "await_end", "{ip}", "{port}"],
                                 [cases, "hold", "{ip}", "{port}"], cm=True)
    reader.wait_for_output("connected")
    if victim == "program":
        holder.stop(signal.SIGKILL)
    else:
        (memif.server if victim == "own daemon" else memif.client).kill()
    reader.wait().wait_for_output(error)
