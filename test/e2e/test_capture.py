# SPDX-License-Identifier: BSD-3-Clause
"""uroce capture, judged by the daemon's counters, by tcpdump and by uroce inspect."""
import json
import re
import signal
import stat

import pytest

from harness import Pair, wait_until
from harness.host import TWO_WORKERS
from harness.pcaps import read_pcap

WRITES = "ib_write_bw -x 1 -p {port} -s 32768 -n 20 -q 4"


def start(host, *arguments, system=None):
    path = host.system.workspace.dir / f"{host.name}.pcap"
    process = (system or host.user).start(
        host.build.uroce, "capture", "--socket", host.socket, "-w", path, *arguments,
        env=host.build.environment(host.build.uroce))
    process.wait_for(lambda: "capturing on" in process.stderr, "the start of the capture")
    return process, path


def totals(process):
    match = re.search(r"(\d+) frames written, (\d+) missed", process.stderr)
    return int(match[1]), int(match[2])


def finish(process):
    process.send_signal(signal.SIGINT)
    return totals(process.wait())


def inspect(host, path):
    return json.loads(host.uroce("inspect --json", path).stdout)


def assert_holds_the_writes(report):
    assert report["good_icrc"] == report["frames"]
    assert [direction["bytes"] for connection in report["connections"]
            for direction in connection["directions"]] == [32768 * 20] * 4
    assert not {"gap", "not_captured", "out_of_order", "one_direction"} & {
        finding["kind"] for finding in report["findings"]}


@pytest.mark.parametrize("port", ["memif", "af_packet", "udp"])
def test_both_directions_on_every_worker(lab, port):
    pair = getattr(lab, port)(TWO_WORKERS)
    process, path = start(pair.client)
    pair.run(WRITES)
    counters = pair.client.counters()
    written, missed = finish(process)
    assert written >= counters["rx_packets"] + counters["tx_packets"] and missed == 0
    assert len(read_pcap(path)) == written
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert_holds_the_writes(inspect(pair.client, path))


def test_a_frame_of_several_mbufs_is_captured_whole(lab):
    pair = lab.memif()
    process, path = start(pair.client)
    pair.run("ib_write_bw -c UC -x 1 -p {port} -s 32768 -n 20")  # RC would fill its frames
    assert pair.client.counters()["tx_referenced_bytes"] == 32768 * 20
    written, _ = finish(process)
    assert inspect(pair.client, path)["good_icrc"] == written == 32768 * 20 // 4096


def test_what_turns_round_in_a_device_appears_once(lab):
    host = lab.loop(TWO_WORKERS)
    process, path = start(host)
    Pair(host, host).run(WRITES)
    assert finish(process) == (host.counters()["tx_packets"], 0)
    assert_holds_the_writes(inspect(host, path))


def test_the_connection_manager_appears_too(lab):
    host = lab.loop(TWO_WORKERS)
    process, path = start(host)
    Pair(host, host).run("rping -s -C 1 -a {ip} -p {port}", "rping -c -C 1 -a {ip} -p {port}",
                         cm=True)
    finish(process)
    (exchange,) = inspect(host, path)["cm_exchanges"]
    assert [exchange["messages"][name] for name in ("REQ", "REP", "RTU")] == [1, 1, 1]


def test_filter_count_and_snap_length(memif):
    process, path = start(memif.client, "-c", 5, "-s", 60, "src", "host", memif.server.ip)
    memif.run(WRITES)
    assert totals(process.wait()) == (5, 0)
    assert [(len(record.data), record.missing) for record in read_pcap(path)] == [(60, 2)] * 5
    lines = memif.client.system.run("tcpdump -nr", path).stdout.splitlines()
    assert [f"IP {memif.server.ip}." in line for line in lines] == [True] * 5


def test_a_reader_that_stalls_holds_nothing_up(loop):
    process, path = start(loop)
    process.send_signal(signal.SIGSTOP)
    Pair(loop, loop).run("ib_write_bw -x 1 -p {port} -s 65536 -n 400")
    process.send_signal(signal.SIGCONT)
    written, missed = finish(process)
    assert missed > 0 and written + missed == loop.counters()["tx_packets"]
    assert inspect(loop, path)["good_icrc"] == written


def test_frames_dropped_at_a_stalled_port_hide_no_others(memif):
    server, client = memif
    process, _ = start(client, "-s", "64")
    _, sender = memif.start("ib_write_bw -x 1 -p {port} -c UC -D 1000")
    sender.wait_for(lambda: client.counters()["tx_packets"], "traffic")
    server.daemon.send_signal(signal.SIGSTOP)
    sender.wait_for(lambda: client.counters()["tx_port_stalled"] > 1000, "the port to stall")
    sender.stop()
    wait_until(lambda: not client.status()["clients"], "its QP to go")
    server.daemon.send_signal(signal.SIGCONT)
    assert sum(finish(process)) == client.counters()["tx_packets"]


def test_the_ring_wraps(loop):
    process, path = start(loop)
    for _ in range(3):
        Pair(loop, loop).run("ib_write_bw -x 1 -p {port} -s 65536 -n 100")
        size = loop.counters()["tx_bytes"]
        process.wait_for(lambda: path.stat().st_size > size, "the frames so far")
    assert finish(process) == (inspect(loop, path)["good_icrc"], 0)


def test_into_a_pipe(loop):
    process = loop.system.start(
        "bash -o pipefail -c", '"$0" capture --socket "$1" -w - -c 10 | "$0" inspect --json -',
        loop.build.uroce, loop.socket, env=loop.build.environment(loop.build.uroce))
    process.wait_for(lambda: "capturing on uroce0" in process.stderr, "the start of the capture")
    Pair(loop, loop).run(WRITES)
    assert json.loads(process.wait().stdout)["good_icrc"] == 10


def test_it_ends_when_its_reader_does(loop):
    process = loop.system.run("bash -o pipefail -c", '"$0" capture --socket "$1" -w - | head -c 24',
                              loop.build.uroce, loop.socket)
    assert totals(process) == (0, 0)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_it_ends_when_the_daemon_does(loop, end):
    process, path = start(loop)
    Pair(loop, loop).run(WRITES)
    getattr(loop, end)()
    assert "the daemon has gone" in process.wait().stderr
    assert_holds_the_writes(inspect(loop, path))


def test_a_killed_capture_makes_way_for_the_next(loop):
    first, _ = start(loop)
    assert "another capture" in loop.uroce("capture -w /dev/null", check=False).stderr
    first.stop(signal.SIGKILL)
    Pair(loop, loop).run(WRITES)
    assert finish(start(loop)[0]) == (0, 0)


def test_only_the_named_device_is_recorded(lab):
    host = lab.loop("--port loop --port loop --device second --ip 192.0.2.9/24")
    process, _ = start(host, "--device", "second")
    Pair(host, host).run(WRITES + " -d uroce0")
    assert finish(process) == (0, 0) and "capturing on second" in process.stderr


@pytest.mark.root
def test_only_the_daemons_user_and_root_may_capture(lab, loop):
    assert finish(start(loop, system=lab.root)[0]) == (0, 0)

    roots = lab.launch(lab.root, [], "127.0.0.1", "::1").wait_ready()
    roots.socket.chmod(0o666)
    lab.user.run(lab.build.uroce, "status", "--socket", roots.socket)
    refused = lab.user.run(lab.build.uroce, "capture", "--socket", roots.socket, "-w", "-",
                           check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "only the daemon's own user or root" in refused.stderr


def test_errors_are_one_line(loop):
    for arguments, status, words in [
        ("", 2, "name a file with -w"),
        ("-w - -c 0", 2, "no number above 0"),
        ("-w - -s -1", 2, "is no number"),
        ("-w - port port", 2, "bad filter 'port port'"),
        ("-w - --device absent", 1, "no such device"),
        ("-w - --socket /nonexistent", 1, "no daemon listens"),
        ("-w /nonexistent/a", 1, "cannot write /nonexistent/a"),
    ]:
        process = loop.uroce(f"capture {arguments}", check=False)
        (line,) = process.stderr.splitlines()
        assert (process.returncode, process.stdout, words in line) == (status, "", True), line
    full = loop.uroce("capture -w /dev/full", check=False)
    assert full.returncode == 1 and "No space left" in full.stderr
