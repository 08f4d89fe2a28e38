# SPDX-License-Identifier: BSD-3-Clause
"""uroce replay: the transport and the CM agree with recorded hosts, and notice when they don't."""
import gzip
import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

from harness import Pair
from harness.build import SOURCE
from harness.frames import icrc
from harness.pcaps import (ACK, LINUX_SLL, LINUX_SLL2, MAD, OURS, READ_FIRST, READ_LAST,
                           READ_MIDDLE, READ_REQUEST, SEND_ONLY, WRITE_FIRST, WRITE_LAST,
                           WRITE_MIDDLE, changed, cooked, cooked2, pcap, pcapng, read_pcap,
                           refused_at_first, roce, tagged, timed)

PUBLIC = os.environ.get("UROCE_PUBLIC_CAPTURES")
needs_public = pytest.mark.skipif(not PUBLIC, reason="UROCE_PUBLIC_CAPTURES is not set")

A, B = "192.0.2.1", "192.0.2.2"
IP, SOURCE_PORT, OPCODE, QPN, PSN, AFTER_BTH = 14, 34, 42, 47, 51, 54


def expectations(path):
    rows = [line.split("\t") for line in path.read_text().splitlines() if line[0] != "#"]
    return {name: (int(status), phrases) for name, status, *phrases in rows}


EXPECTED = expectations(OURS / "expected.tsv")
EXPECTED_PUBLIC = expectations(SOURCE / "pcaps/public-expected.tsv")


@pytest.fixture
def replay(build):
    def run(capture, *options, status=0, phrases=()):
        """A capture is a path, or records or bytes for standard input. Returns what is printed."""
        feed = pcap(capture) if isinstance(capture, list) else capture
        piped = isinstance(feed, bytes)
        env = {name: str(value) for name, value in build.environment(build.uroce).items()}
        result = subprocess.run([build.uroce, "replay", "-" if piped else capture, *options],
                                input=feed if piped else b"", env=env, timeout=60,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        text = result.stdout.decode()
        assert not re.search("Sanitizer|runtime error", text), text
        assert result.returncode in (status if isinstance(status, tuple) else (status,)), text
        assert re.search(".*".join(map(re.escape, phrases)), text, re.DOTALL), text
        return text
    return run


def load(name):
    return read_pcap(OURS / f"{name}.pcap")


def patched(record, offset, data):
    """With the ICRC made right again."""
    frame = record.data[:offset] + data + record.data[offset + len(data):-4]
    return record._replace(data=frame + struct.pack("<I", icrc(frame[IP:])))


def altered(records, number, offset, data):
    return [*records[:number - 1], patched(records[number - 1], offset, data), *records[number:]]


def psn_moved(records, number, step):
    psn = int.from_bytes(records[number - 1].data[PSN:PSN + 3], "big") + step
    return altered(records, number, PSN, (psn % (1 << 24)).to_bytes(3, "big"))


def without(records, number):
    return records[:number - 1] + records[number:]


def test_every_recording_has_its_expected_result():
    assert sorted(EXPECTED) == sorted(path.name for path in OURS.glob("*.pcap"))


@pytest.mark.parametrize("name", EXPECTED)
def test_soft_roce(replay, name):
    status, phrases = EXPECTED[name]
    text = replay(OURS / name, status=status, phrases=phrases)
    for remark in "never reached", "not compared", "left out":
        assert text.count(remark) == "".join(phrases).count(remark)


@needs_public
@pytest.mark.parametrize("name", EXPECTED_PUBLIC)
def test_public(replay, name):
    status, phrases = EXPECTED_PUBLIC[name]
    replay(Path(PUBLIC, name), status=status, phrases=phrases)


@needs_public
@pytest.mark.parametrize("name, port", [("mlx-rc-write-coalesced-mirror", 53427),
                                        ("mlx-uc-send-mirror", 57790)])
def test_mirrored_hardware_agrees_once_its_source_port_is_put_back(replay, name, port):
    records = [record._replace(data=record.data[:SOURCE_PORT] + struct.pack("!H", port)
                               + record.data[SOURCE_PORT + 2:])
               for record in read_pcap(Path(PUBLIC, f"{name}.pcap"))]
    # The 21st frame of one acknowledges packets that its capture ended too early for.
    replay(records[:20], phrases=["agrees", "agrees"])


def differences(*frames):
    return [f"{host}: differs at frame {frame}," for host, frame in zip((A, B), frames) if frame]


@pytest.mark.parametrize("name, number, step, frames", [
    ("rc-write-long", 100, 500, (100, 177)),  # a Middle packet
    ("rc-send", 3, 1, (3, 4)),                # onto the next message's
    ("rc-write", 8, -1, (None, 8)),           # an ACK, which only its MSN gives away
    ("rc-read", 7, 9, (7, 7)),                # a READ response
    ("cm-rping", 4, 1, (4, 5)),               # the first, which the CM exchange has fixed
    ("uc", 3, 64, (3, 3)),
    ("ud", 2, 7, (2, None)),
])
def test_an_altered_psn_is_caught(replay, name, number, step, frames):
    replay(psn_moved(load(name), number, step), status=1, phrases=differences(*frames))


@pytest.mark.parametrize("name, number, frames", [
    ("rc-write-long", 100, (100, 176)),
    ("rc-send", 3, (3, 3)),
    ("rc-write", 7, (7, 7)),  # the last
    ("rc-read", 7, (5, 7)),
    ("uc", 3, (3, 3)),
])
def test_a_missing_payload_packet_is_caught(replay, name, number, frames):
    replay(without(load(name), number), status=1, phrases=differences(*frames))


@pytest.mark.parametrize("name, number, offset, data, phrase", [
    ("loss-request", 9, AFTER_BTH + 5, b"\xff", "byte 5 of the payload"),
    ("loss-read-response", 8, AFTER_BTH + 7, b"\x01", "address"),
    ("loss-atomic-ack", 4, AFTER_BTH + 4, b"\xff", "value"),
    ("rc-write", 8, AFTER_BTH + 3, b"\x09", "MSN 9"),
    ("rc-read", 7, OPCODE, b"\x07", "RC_READ_RESPONSE_MIDDLE"),
    ("cm-rping", 3, MAD + 8, b"\xff", "transaction ID"),
    ("cm-rping", 16, MAD + 34, b"\x07", "QP number"),
])
def test_other_changes_are_caught(replay, name, number, offset, data, phrase):
    replay(altered(load(name), number, offset, data), status=1, phrases=[phrase])


@pytest.mark.long
@pytest.mark.parametrize("name", ["rc-send", "rc-write-imm", "rc-read", "rc-atomic", "rc-psn-wrap",
                                  "cm-rping", "uc", "ud"])
def test_no_psn_can_be_altered_unnoticed(replay, name):
    records = load(name)
    for number, record in enumerate(records, 1):
        for step in (1, -1, 4096) if record.data[QPN:QPN + 3] != b"\0\0\1" else ():
            print("frame", number, "by", step)
            replay(psn_moved(records, number, step), status=(1, 2))


def test_a_read_may_be_asked_for_again_after_its_data_arrived(replay):
    frames = [record.data for record in load("rc-read")]
    replay(list(timed(frames[:8] + frames[2:4])), "--as", A, phrases=["agrees", "completions: 3"])


def test_what_may_differ_does_not_count(replay):
    records = load("rc-send")
    records = [patched(record, AFTER_BTH, b"\x05") if record.data[OPCODE] == ACK
               else patched(record, PSN - 1, b"\x80") for record in records]
    records = [patched(record, OPCODE + 1, bytes([record.data[OPCODE + 1] | 0x40]))
               for record in records]
    acks = [record for record in records if record.data[OPCODE] == ACK]
    replay([record for record in records if record not in acks[:-1]], phrases=["agrees"] * 2)


def test_a_request_that_is_refused_for_its_mtu(replay):
    info_length, reason, mtu_512 = b"\x02", b"\0\x1a", b"\x20"
    records = altered(load("cm-reject-consumer"), 2, MAD + 33, info_length + reason + mtu_512)
    replay(records, phrases=["agrees"] * 2)


@pytest.mark.parametrize("name", ["cm-rping", "cm-reject-consumer", "cm-reject-no-listener"])
def test_a_listener_may_be_late(replay, name):
    replay(refused_at_first(load(name)), phrases=["agrees"] * 2)


def test_one_key_may_reach_addresses_that_are_far_apart(replay):
    replay(altered(load("rc-write"), 5, AFTER_BTH, b"\xff\xff\x80"), phrases=["agrees"] * 2)


def test_an_answer_may_be_recorded_before_its_request(replay):
    records = load("rc-read")
    replay(sorted(records, key=lambda record: record.data[IP + 15], reverse=True))


def test_a_capture_may_start_and_end_in_the_middle_of_a_message(replay):
    replay(load("rc-send")[7:-6], phrases=["began before the capture: 2", "unacknowledged: 1"])


def test_one_ack_may_cover_more_than_our_window(replay):
    count = 5000
    reth = struct.pack("!QII", 0x1000, 0x100, count * 256)
    opcodes = [WRITE_FIRST, *[WRITE_MIDDLE] * (count - 2), WRITE_LAST]
    frames = [roce(1, 2, opcode, 9, psn, reth * (psn == 0) + struct.pack("I", psn) * 64)
              for psn, opcode in enumerate(opcodes)]
    frames.append(roce(2, 1, ACK, 8, count - 1, b"\x1f\0\0\1"))
    replay(list(timed(map(with_checksum, frames))), phrases=[f"frames: {count}"])


def test_directions_are_paired_by_their_psns(replay):
    """The answers come in the opposite order."""
    count = 100
    frames = [roce(1, 2, SEND_ONLY, 0x100 + n, n * 1000) for n in range(count)]
    frames += [roce(2, 1, ACK, 0x200 + n, n * 1000, b"\x1f\0\0\1") for n in reversed(range(count))]
    replay(list(timed(map(with_checksum, frames))),
           phrases=[f"agrees (frames: {count}, completions: {count})"] * 2)


def with_checksum(frame):
    total = sum(struct.unpack_from("!10H", frame, IP))
    return frame[:IP + 10] + struct.pack("!H", 0xffff - total % 0xffff) + frame[IP + 12:]


def test_each_form_of_capture_gives_the_same_result(replay):
    records = load("cm-loss-rep")
    plain = replay(records)
    with_fcs = changed(records, lambda frame: frame + b"fcs!")
    for form in (gzip.compress(pcapng(records)), pcap(changed(records, cooked), LINUX_SLL),
                 pcap(changed(with_fcs, tagged("88a8000581000007")), order=">")):
        assert replay(form) == plain


def test_a_burst_on_two_interfaces_counts_once(replay):
    frames = [record.data for record in load("rc-write-long")]
    twice = timed(cooked2(frame, interface) for interface in (2, 3) for frame in frames)
    assert replay(pcap(twice, LINUX_SLL2)) == replay(OURS / "rc-write-long.pcap")


def test_a_file_that_ends_mid_frame_gives_its_results_and_a_warning(replay):
    assert "warning" in replay(pcap(load("rc-send"))[:-9], phrases=["agrees"] * 2)


def test_what_is_left_out_is_counted_and_named(replay):
    vendor = with_checksum(roce(1, 2, 0xc1, 9, 1))
    version_1 = vendor[:12] + b"\x89\x15\x60" + bytes(60)
    replay([*load("rc-write"), *timed([vendor, vendor, version_1]), load("cm-rping")[2]],
           phrases=["1 frame of RoCEv1", "2 frames with opcode 0xc1 (vendor)", "1 frame of CM",
                    "agrees", "agrees"])


def test_one_wrong_icrc_is_a_difference(replay):
    records = load("rc-write")
    records[1] = records[1]._replace(data=records[1].data[:-4] + b"oops")
    replay(records, status=1, phrases=["frame 2", "ICRC"])


@pytest.mark.parametrize("capture, options, reason", [
    (load("rc-send"), ["--as", "192.0.2.9"], "from or to 192.0.2.9"),
    (load("rc-send"), ["--as", "a name"], "takes an IP address"),
    (load("rc-send"), ["--fast"], "unknown option '--fast'"),
    (load("rc-write"), ["-w", "/dev/full"], "cannot write"),
    (load("loss-retry-exceeded"), ["--as", B], "nothing to compare"),
    ([record for record in load("rc-send") if record.data[OPCODE] != ACK], [], "one direction"),
    ([record for record in load("rc-send") if record.data[OPCODE] == ACK], [], "one direction"),
    ([record for record in load("cm-rping") if record.data[IP + 15] == 1], [], "one direction"),
    ([record._replace(data=record.data[:64], missing=len(record.data[64:]))
      for record in load("rc-send")], [], "snap length"),
    ([record._replace(data=record.data[:-4] + b"oops") for record in load("ud")], [], "ICRC"),
    ([], [], "no RoCEv2 frames"),
    (b"no capture at all, only some text", [], "cannot replay"),
    (Path("/nonexistent"), [], "No such file"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_cannot_be_replayed_says_why(replay, capture, options, reason):
    replay(capture, *options, status=2, phrases=[reason])


def test_the_written_capture_holds_our_frames(replay, tmp_path):
    out = tmp_path / "out.pcap"
    text = replay(OURS / "loss-read-response.pcap", "--as", B, "-w", out, status=1)
    assert A not in text
    assert [record.data[OPCODE] for record in read_pcap(out)] == [
        READ_REQUEST, READ_FIRST, *[READ_MIDDLE] * 4, READ_LAST,
        READ_REQUEST, READ_FIRST, *[READ_MIDDLE] * 2, READ_LAST]


def test_the_written_capture_does_not_replace_the_one_read(replay, tmp_path):
    path, link = tmp_path / "a.pcap", tmp_path / "link"
    path.write_bytes(before := pcap(load("ud")))
    link.symlink_to(path)
    replay(path, "-w", link, status=2, phrases=["would overwrite"])
    assert path.read_bytes() == before


def test_the_written_capture_is_a_conversation_too(replay, tmp_path):
    """It may have more frames: we ask again where the recorded peer was slow to answer."""
    out = tmp_path / "out.pcap"
    results = [f"{A}: agrees", "completions: 6)", f"{B}: agrees", "completions: 9)"]
    replay(OURS / "cm-rping.pcap", "-w", out, phrases=results)
    replay(out, phrases=results)


@pytest.mark.parametrize("verb", ["write", "send", "read"])
def test_our_own_recovery_from_loss_replays(replay, lan, verb):
    pair = Pair(*lan.hosts(2))
    sender = pair.server if verb == "read" else pair.client
    capture = lan.capture(sender)
    loss = lan.drop("numgen inc mod 37 == 5", sender=sender)
    pair.run(f"ib_{verb}_bw -x 1 -F -n 20 -s 8192 -p {{port}}")
    assert loss.dropped() > 0
    replay(capture.save(), phrases=["agrees"] * 2)
