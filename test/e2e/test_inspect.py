# SPDX-License-Identifier: BSD-3-Clause
"""uroce inspect, on recorded captures and on made-up ones."""
import gzip
import json
import os
import random
import re
import struct
import subprocess
import zlib
from pathlib import Path

import pytest

from harness.pcaps import (CNP, LINUX_SLL, LINUX_SLL2, MAD, OURS, READ_FIRST, READ_LAST,
                           READ_MIDDLE, READ_REQUEST, SEND_ONLY, ack, changed, cooked, cooked2,
                           pcap, pcapng, read_pcap, refused_at_first, roce, tagged, timed, writes)

PUBLIC = os.environ.get("UROCE_PUBLIC_CAPTURES")

# The only finding in each of these files. The others have none.
EVENTS = {
    "loss-request": ("lost_request", "frame 3 .*was lost.*went back 4 packets"),
    "loss-read-response": ("lost_response", "frame 4 .*was lost.*3952 bytes in frame 8"),
    "loss-ack": ("lost_ack", "frame 4 .*was lost.*went back 3 packets"),
    "loss-atomic-ack": ("lost_response", "frame 2 .*was lost.*again in frame 3"),
    "loss-retry-exceeded": ("unanswered", "frame 1 .*never answered.*2 resends"),
    "nak-rnr": ("rnr_wait", "81.9 ms .RNR NAK in 4 frames.*was accepted"),
    "nak-rnr-exceeded": ("rnr_unresolved", "RNR NAK in 3 frames.*never accepted"),
    "nak-remote-access-write": ("remote_access", "frame 1 .*remote access error NAK in frame 2"),
    "nak-remote-access-read": ("remote_access", "frame 1 .*remote access error NAK in frame 2"),
    "nak-too-long": ("remote_operation", "frame 2 .*remote operational error NAK"),
    "nak-invalid-request-access": ("invalid_request", "invalid request NAK in frame 2"),
    "nak-invalid-request-mtu": ("invalid_request", "invalid request NAK in frame 4"),
    "rc-send-invalidate": ("remote_access", "frame 5 .*NAK in frame 6"),
    "cm-loss-rep": ("cm_lost", r"frame 2 \(a CM REP\) was lost.*4.31 s later"),
    "cm-reject-no-listener": ("cm_rejected", "nothing listens.*reason 8"),
    "cm-reject-consumer": ("cm_rejected", 'reason 28.*"not today"'),
    "cm-sidr-no-listener": ("cm_rejected", "nothing listens.*status 1"),
}


@pytest.fixture(scope="module")
def run(build):
    def run(*arguments, stdin=b""):
        return subprocess.run([build.uroce, "inspect", *arguments], input=stdin,
                              capture_output=True, timeout=60)
    return run


@pytest.fixture(scope="module")
def inspect(run):
    def inspect(capture, *arguments):
        """Takes a path, or the bytes for standard input."""
        path, stdin = ("-", capture) if isinstance(capture, bytes) else (capture, b"")
        result = run("--json", path, *arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)
    return inspect


def recorded(name, without=()):
    return [record for number, record in enumerate(read_pcap(OURS / f"{name}.pcap"), 1)
            if number not in without]


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def only_direction(report):
    (connection,) = report["connections"]
    (direction,) = connection["directions"]
    return direction


def test_our_captures_have_good_icrcs_and_each_event_is_named(inspect):
    total = 0
    assert {path.stem for kind in ("loss", "nak") for path in OURS.glob(f"{kind}-*")} <= {*EVENTS}
    for path in OURS.glob("*.pcap"):
        report = inspect(path)
        total += report["good_icrc"]
        assert report["frames"] == report["roce_v2_frames"] == report["good_icrc"], path
        if path.stem in EVENTS:
            kind, words = EVENTS[path.stem]
            assert kinds(report) == [kind], path
            assert re.search(words, report["findings"][0]["text"]), path
        else:
            assert report["findings"] == [], path
    assert total == 483


@pytest.mark.skipif(not PUBLIC, reason="UROCE_PUBLIC_CAPTURES is not set")
def test_public_captures_have_their_stated_icrc_counts_and_no_loss(inspect):
    folder = Path(PUBLIC)
    rows = re.findall(r"^\| `(.+?)` .* (\d+)/(\d+) \|$", (folder / "README.md").read_text(), re.M)
    assert len(rows) == len([*folder.glob("*.pcap")]) > 0
    for name, good, total in rows:
        report = inspect(folder / name)
        assert (report["good_icrc"], report["bad_icrc"]) == (int(good), int(total) - int(good))
        assert {finding["kind"] for finding in report["findings"]
                if finding["severity"] != "note"} <= {"bad_icrc", "congestion"}, name


@pytest.mark.parametrize("name, kind, operations", [
    ("rc-send", "RC", {"send": (8, 6622)}),
    ("rc-psn-wrap-read", "RC", {"read": (1, 3500), "send": (1, 16)}),
    ("ipv6-rc", "RC", {"send": (1, 3001), "write": (1, 3001), "read": (1, 3001), "atomic": (1, 8)}),
    ("loss-request", "RC", {"write": (1, 6000)}),
    ("loss-read-response", "RC", {"read": (1, 6000)}),
    ("uc", "UC", {"send": (3, 3129), "write": (4, 6130)}),
    ("ipv6-ud", "UD", {"send": (3, 1089)}),
])
def test_operations_count_once(inspect, name, kind, operations):
    report = inspect(OURS / f"{name}.pcap")
    assert report["connections"][0]["type"] == kind
    assert {verb: (each["messages"], each["bytes"]) for verb, each
            in only_direction(report)["operations"].items() if each["messages"]} == operations


def test_a_cm_exchange_names_its_connection(inspect):
    report = inspect(OURS / "vlan-cm-rping.pcap")
    (connection,), (exchange,) = report["connections"], report["cm_exchanges"]
    assert [(end["address"], end["qpn"]) for end in connection["ends"]] == [
        ("192.0.2.129", 0x95), ("192.0.2.130", 0x8f)]
    assert (connection["mtu"], connection["vlan"]) == (1024, 100)
    assert (exchange["port"], exchange["outcome"], exchange["connection"]) == (
        7174, "disconnected", 1)


@pytest.mark.parametrize("name, outcome, kind, words", [
    ("cm-rping", "disconnected", "cm_too_early", "frame 2 .*listened yet.*accepted it in frame 6"),
    ("cm-reject-consumer", "rejected", "cm_rejected", "frame 6: the program refused"),
    ("cm-reject-no-listener", "rejected", "cm_rejected", "frame 2: nothing listens"),
])
def test_asking_again_for_a_listener_is_no_loss(inspect, name, outcome, kind, words):
    report = inspect(pcap(refused_at_first(recorded(name))))
    (exchange,) = report["cm_exchanges"]
    assert (exchange["outcome"], kinds(report)) == (outcome, [kind])
    assert re.search(words, report["findings"][0]["text"])


def test_a_client_may_give_up(inspect):
    request, data = recorded("cm-rping")[0], bytearray(recorded("cm-rping")[0].data)
    data[MAD + 17], data[MAD + 28:-4] = 0x12, struct.pack("!6xH220x", 4)  # a REJ, for a timeout
    report = inspect(pcap([request, request._replace(data=data)]))
    assert ("192.0.2.1 withdrew its request to port 7174 on 192.0.2.2 in frame 2: "
            "it gave up waiting (REJ reason 4)") in [each["text"] for each in report["findings"]]


def test_goodput_ack_delay_and_congestion(inspect):
    frames = [roce(1, 2, SEND_ONLY, 9, 0, bytes(1000)), ack(8, 0),
              roce(1, 2, SEND_ONLY, 9, 1, bytes(1000), tos=3), roce(2, 1, CNP, 8, 0, bytes(16)),
              ack(8, 1)]
    report = inspect(pcap(timed(frames)))
    direction = only_direction(report)
    assert direction["goodput_bps"] == 2000 * 8 / 4e-6
    assert direction["ack_delay_us"] == {"samples": 2, "min": 1, "mean": 1.5, "max": 2}
    assert [(end["ce_marks"], end["cnps"]) for end in report["connections"][0]["ends"]] == [
        (1, 0), (0, 1)]
    assert kinds(report) == ["congestion"] * 2


FORMS = {
    "standard input": pcap,
    "big-endian": lambda records: pcap(records, order=">"),
    "nanoseconds": lambda records: pcap(records, nano=True),
    "pcapng": pcapng,
    "big-endian pcapng": lambda records: pcapng(records, ">"),
    "gzip": lambda records: gzip.compress(pcap(records)),
    "gzipped pcapng": lambda records: gzip.compress(pcapng(records)),
    "cooked": lambda records: pcap(changed(records, cooked), LINUX_SLL),
    "cooked 2": lambda records: pcap(changed(records, cooked2), LINUX_SLL2),
    "raw IP": lambda records: pcap(changed(records, lambda frame: frame[14:]), link=101),
    "VLAN": lambda records: pcap(changed(records, tagged("81000064"))),
    "QinQ": lambda records: pcap(changed(records, tagged("88a8000781000064"))),
    "cooked VLAN": lambda records: pcap(changed(changed(records, tagged("81000064")), cooked),
                                        LINUX_SLL),
    "FCS": lambda records: pcap(changed(
        records, lambda frame: frame + zlib.crc32(frame).to_bytes(4, "little"))),
    "padding": lambda records: pcap(changed(records, lambda frame: frame.ljust(80, b"\0"))),
}


@pytest.mark.parametrize("name", ["loss-request", "ipv6-cm-rping"])
def test_every_form_gives_the_same_result(inspect, tmp_path, name):
    expected = inspect(OURS / f"{name}.pcap")
    for form, convert in FORMS.items():
        capture, path = convert(recorded(name)), tmp_path / "capture"
        path.write_bytes(capture)
        expected["connections"][0]["vlan"] = 100 if re.search("VLAN|QinQ", form) else None
        assert inspect(path) == expected | {"file": str(path)}, form
        assert inspect(capture) == expected | {"file": "-"}, form


def test_other_traffic_only_moves_the_frame_numbers(inspect):
    mixed = []
    for record in recorded("loss-request"):
        frame = record.data
        arp, dns = frame[:12] + b"\x08\x06" + bytes(28), frame[:36] + b"\0\x35" + frame[38:]
        mixed += [record._replace(data=data) for data in (frame, arp, dns, b"runt")]
    report = inspect(pcap(mixed))
    assert (report["frames"], report["roce_v2_frames"], report["other_frames"]) == (48, 12, 36)
    assert report["connections"] == inspect(OURS / "loss-request.pcap")["connections"]
    assert report["findings"][0]["text"].startswith("frame 9 (PSN 4098) was lost")


@pytest.mark.parametrize("snap_length", [46, 54, 96])
def test_cut_frames_are_not_bad_icrcs(inspect, snap_length):
    records = recorded("loss-request")
    report = inspect(pcap(record._replace(data=record.data[:snap_length],
                                          missing=len(record.data[snap_length:]))
                          for record in records))
    assert (report["roce_v2_frames"], report["bad_icrc"]) == (12, 0)
    assert report["cut_frames"] == sum(len(record.data) > snap_length for record in records)
    if snap_length == 96:
        assert report["connections"] == inspect(pcap(records))["connections"]
        assert kinds(report) == ["cut", "lost_request"]


@pytest.mark.parametrize("form", ["standard input", "pcapng", "gzip"])
def test_a_file_that_ends_early_gives_what_it_has(run, form):
    result = run("--json", "-", stdin=FORMS[form](recorded("loss-request"))[:-20])
    report = json.loads(result.stdout)
    assert (result.returncode, kinds(report)) == (0, ["lost_request"])
    assert f"stopped after frame {report['frames']}" in report["warning"]
    assert result.stderr.decode() == f"uroce: warning: {report['warning']}\n"


def test_a_packet_on_two_interfaces_is_no_retransmission(inspect):
    report = inspect(pcap((record._replace(data=cooked2(record.data, interface))
                           for record in recorded("loss-request") for interface in (2, 3)),
                          LINUX_SLL2))
    assert report["connections"] == inspect(OURS / "loss-request.pcap")["connections"]
    assert kinds(report) == ["copies", "lost_request"]


def test_nor_is_a_burst_that_crosses_one_interface_before_the_other(inspect):
    frames = [*writes(4, 10)]
    report = inspect(pcap(timed(cooked2(frame, interface) for interface in (2, 3)
                                for frame in frames), LINUX_SLL2))
    assert kinds(report) == ["copies"]
    assert f" {len(frames)} frames" in report["findings"][0]["text"]


@pytest.mark.parametrize("name, without, expected, words", [
    ("rc-write-long", {10, 11}, ["not_captured"], "lacks 2 packets.*not the network"),
    ("rc-write-long", range(100), [], ""),
    ("cm-rping", range(6), [], ""),
    ("rc-read", {7}, ["gap"], "lacks 1 Read response"),
    ("uc", {3}, ["gap"], "Nothing in it says"),
    ("rc-write", {2, 4, 8}, ["one_direction"], "only what 192.0.2.1 sent"),
    ("rc-read", {2, 4, 6, 7, 8, 10}, ["one_direction"], "only what 192.0.2.1 sent"),
    ("nak-remote-access-write", {1}, ["remote_access", "one_direction"], "answered PSN 4096"),
    ("loss-request", {3}, ["lost_request"], "PSN 4098 was lost before it reached the capture"),
    ("loss-request", {3, 7, 12}, ["one_direction", "lost_request"], "lost before it reached"),
    ("loss-read-response", {4}, ["lost_response"], "PSN 4098 was lost before it reached"),
    ("loss-ack", {4}, ["timeout"], "or its answer was lost or late"),
    ("cm-loss-rep", range(4, 99), ["cm_unanswered"], "REP. has no answer from 192.0.2.1"),
])
def test_partial_captures(inspect, name, without, expected, words):
    report = inspect(pcap(recorded(name, without)))
    assert kinds(report) == expected
    assert re.search(words, " ".join(finding["text"] for finding in report["findings"]))


def test_a_late_packet_is_no_retransmission(inspect):
    frames = [roce(1, 2, SEND_ONLY, 9, psn, bytes(4)) for psn in (0, 2, 1, 3)] + [ack(8, 3)]
    report = inspect(pcap(timed(frames)))
    direction = only_direction(report)
    assert (kinds(report), direction["retransmissions"], direction["bytes"]) == (
        ["out_of_order"], 0, 16)


def test_a_read_request_is_one_packet_however_long_its_response(inspect):
    before, after = ([roce(1, 2, SEND_ONLY, 9, psn), ack(8, psn)] for psn in (0, 4))
    request = roce(1, 2, READ_REQUEST, 9, 1, struct.pack("!12xI", 768))
    response = [roce(2, 1, opcode, 8, psn, bytes(length)) for psn, opcode, length
                in ((1, READ_FIRST, 260), (2, READ_MIDDLE, 256), (3, READ_LAST, 260))]
    for frames, missing, kind in (
            ([*before, after[0], ack(8, 1, 0x60), request, *response, *after], 0, "lost_request"),
            ([*before, after[0], *response, after[1]], 1, "not_captured"),
            ([*before, *response, *after], 1, "not_captured")):
        report = inspect(pcap(timed(frames)))
        assert (only_direction(report)["missing_packets"], kinds(report)) == (missing, [kind])


def test_a_sender_that_repeats_one_packet_has_not_gone_back(inspect):
    sends = [roce(1, 2, SEND_ONLY, 9, psn) for psn in range(4)]
    (finding,) = inspect(pcap(timed([*sends, ack(8, 1, 0x60), sends[1], ack(8, 3)])))["findings"]
    assert "the sender repeated only that packet in frame 6" in finding["text"]


def test_each_of_two_selective_resends_in_a_row_is_found(inspect):
    sends = [roce(1, 2, SEND_ONLY, 9, psn) for psn in range(6)]
    frames = [*sends, ack(8, 1, 0x60), sends[1], ack(8, 4, 0x60), sends[4], ack(8, 5)]
    first, second = inspect(pcap(timed(frames)))["findings"]
    assert "the sender repeated only that packet in frame 8" in first["text"]
    assert "the sender repeated only that packet in frame 10" in second["text"]


def test_a_nak_may_cross_a_selective_resend(inspect):
    sends = [roce(1, 2, SEND_ONLY, 9, psn) for psn in range(6)]
    frames = [*sends, ack(8, 1, 0x60), sends[1], sends[4], ack(8, 4, 0x60), ack(8, 5)]
    first, second = inspect(pcap(timed(frames)))["findings"]
    assert "the sender repeated only that packet in frame 8" in first["text"]
    assert "in frame 10 crossed its resend in frame 9" in second["text"]


def test_connections_that_start_at_one_psn_are_told_apart(inspect):
    frames = [roce(1, 2, SEND_ONLY, 20 + n, 0) for n in range(3)]
    frames += [ack(10 + n, 0) for n in range(3)]
    assert [[end["qpn"] for end in connection["ends"]] for connection
            in inspect(pcap(timed(frames)))["connections"]] == [[10, 20], [11, 21], [12, 22]]


def test_odd_frames_are_counted_and_named(inspect):
    good = roce(1, 2, SEND_ONLY, 9, 0, bytes(8))
    version_1 = good[:12] + b"\x89\x15\x60" + bytes(60)
    frames = [good, good[:51] + b"\x55" + good[52:], good[:-4], roce(1, 2, 0xc1, 9, 1), version_1,
              ack(8, 0)]
    report = inspect(pcap(timed(frames)))
    assert kinds(report) == ["bad_icrc", "malformed", "unknown_opcode", "roce_v1"]
    assert report["opcodes"]["0xc1 (vendor)"] == report["bad_icrc"] == 1
    assert only_direction(report)["packets"] == 1


def page_data(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text())[1])


def test_findings_and_points_are_bounded(inspect, tmp_path):
    page = tmp_path / "page.html"
    report = inspect(pcap(timed(writes(300, 2, mtu=256, loss_every=1))), "--html", page)
    assert (kinds(report), report["findings_omitted"]) == (
        ["lost_request"] * 10, {"lost_request": 590})
    for connection in report["connections"]:
        (direction,), (plot,) = connection["directions"], page_data(page)["plots"][
            str(connection["id"])]
        assert (direction["bytes"], direction["retransmissions"]) == (300 * 4096, 1200)
        assert 256 <= len(plot["sent"]) <= 512 and plot["sent"][-1][1] > 4700 and plot["thinned"]


def test_text_stays_text(inspect, tmp_path):
    path, page = tmp_path / os.fsdecode(b'"<!--<script>\xff.pcap'), tmp_path / "page.html"
    path.write_bytes(pcap(changed(recorded("cm-reject-consumer"),
                                  lambda frame: frame.replace(b"not today", b"</script>"))))
    report = inspect(path, "--html", page)
    assert report["file"].endswith('"<!--<script>?.pcap')
    assert any('saying "</script>"' in finding["text"] for finding in report["findings"])
    assert page_data(page)["report"] == report
    assert page.read_text().count("<script") == page.read_text().count("</script") == 2


def test_damaged_frames_do_no_harm(run, tmp_path):
    chance = random.Random(1)
    records = [record for path in sorted(OURS.glob("*.pcap")) for record in read_pcap(path)]

    def damaged(record):
        data = bytearray(record.data)
        for _ in range(chance.randrange(3)):
            data[chance.randrange(12, min(len(data), 110))] = chance.randrange(256)
        kept = chance.choice([len(data), len(data) - 1, chance.randrange(len(data))])
        return record._replace(data=bytes(data[:kept]), missing=len(data) - kept)

    result = run("-", "--html", tmp_path / "page", stdin=pcap(map(damaged, records * 20)))
    assert (result.returncode, result.stdout[:11]) == (0, b"9660 frames"), result.stderr


def test_the_text_report(run):
    text = run(OURS / "nak-rnr.pcap").stdout.decode()
    for words in ("192.0.2.1 QP 0x81 and 192.0.2.2 QP 0x7e, RC", "1 message, 64 bytes",
                  "retransmissions  4", "4 rnr", "328 ms in all", "had no receive posted"):
        assert words in text


@pytest.mark.parametrize("arguments, stdin, status, words", [
    ([], b"", 2, "name one capture"),
    (["-", "--html"], b"", 2, "no value for '--html'"),
    (["/nonexistent"], b"", 1, "cannot read /nonexistent: No such file"),
    (["/"], b"", 1, "Is a directory"),
    (["-"], b"", 1, "standard input: it is empty"),
    (["-"], b"This is no capture at all.", 1, "not a pcap or pcapng capture"),
    (["-"], pcap([], link=105), 1, "link type is 802.11"),
    (["-", "--html", "/nonexistent/a"], pcap([]), 1, "cannot write /nonexistent/a"),
    (["-", "--html", "/dev/full"], pcap([]), 1, "No space left"),
], ids=range(9))
def test_errors_are_one_line(run, arguments, stdin, status, words):
    result = run(*arguments, stdin=stdin)
    (line,) = result.stderr.decode().splitlines()
    assert (result.returncode, result.stdout, words in line) == (status, b"", True), line


def test_the_page_does_not_replace_the_capture(run, tmp_path):
    path = tmp_path / "a.pcap"
    path.write_bytes(pcap([]))
    assert (run(path, "--html", path).returncode, path.read_bytes()) == (2, pcap([]))
