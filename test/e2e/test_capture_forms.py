# SPDX-License-Identifier: BSD-3-Clause
"""uroce inspect and replay, on captures that are wrapped, cut, doubled, reused and paused."""
import json
import re
import struct
import subprocess

import pytest

from harness import Pair
from harness.forms import (DOUBLED, FORMS, WRAPPERS, both_ends, bth_at, erspan_2, fragments, in_gre,
                           in_udp, ipv4, merged, patch_ip, pause, pfc, repeated, routed, same,
                           sflow, snapped, trains, vxlan, with_fcs, without_ids)
from harness.pcaps import (ACK, CNP, LINUX_SLL2, OURS, SEND_ONLY, WRITE_FIRST, WRITE_LAST,
                           WRITE_MIDDLE, Interface, Record, ack, block, changed, cooked2, pcap,
                           pcapng, read_pcap, roce, section, timed, writes)

RECORDED = {path.stem: read_pcap(path) for path in sorted(OURS.glob("*.pcap"))}
MS, SECOND = 10**6, 10**9
A, B = "192.0.2.1", "192.0.2.2"
B_MAC = bytes([2, 0, 0, 0, 0, 2])


def later(records, ns):
    return [record._replace(ns=record.ns + ns) for record in records]


def joined(*captures, gap_ns=SECOND):
    records = [*captures[0]]
    for capture in captures[1:]:
        records += later(capture, records[-1].ns + gap_ns - capture[0].ns)
    return records


MIXTURE = joined(*(RECORDED[name] for name in (
    "cm-loss-rep", "loss-request", "ipv6-rc", "loss-atomic-ack", "nak-rnr", "ud")))


@pytest.fixture(scope="module")
def run(build):
    def run(command, capture, *options):
        """Takes records, or the bytes for standard input."""
        env = {name: str(value) for name, value in build.environment(build.uroce).items()}
        return subprocess.run([build.uroce, command, "-", *options], env=env, timeout=60,
                              input=capture if isinstance(capture, bytes) else pcap(capture),
                              capture_output=True)
    return run


@pytest.fixture(scope="module")
def inspect(run):
    def inspect(capture, *options):
        result = run("inspect", capture, "--json", *options)
        assert (result.returncode, result.stderr) == (0, b"")
        return json.loads(result.stdout)
    return inspect


@pytest.fixture(scope="module")
def replay(run):
    def replay(capture):
        result = run("replay", capture)
        return result.returncode, (result.stdout + result.stderr).decode()
    return replay


def kinds(report, but=("copies",)):
    return [finding["kind"] for finding in report["findings"] if finding["kind"] not in but]


def essence(report):
    """All but frame numbers, times, VLANs, and what is said about the capture itself."""
    def timeless(value):
        if isinstance(value, list):
            return [timeless(each) for each in value]
        if not isinstance(value, dict):
            return value
        return {name: timeless(each) for name, each in value.items()
                if name not in ("frame", "seconds", "goodput_bps", "ack_delay_us", "vlan")}

    findings = [(each["kind"], each["connection"],
                 re.sub(r"(?<=frame )\d+|[\d.]+ [mu]?s\b|\. [^.]* capture points? saw it.*", "",
                        each["text"]))
                for each in report["findings"] if each["kind"] not in ("copies", "cut")]
    return (timeless(report["connections"]), timeless(report["cm_exchanges"]), sorted(findings),
            report["bad_icrc"], report["malformed_frames"])


def retransmissions(report):
    return sum(direction["retransmissions"] for connection in report["connections"]
               for direction in connection["directions"])


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", RECORDED)
def test_each_capture_says_the_same_when_doubled(inspect, name):
    """One by one, since the first packets of a capture are the hardest to judge."""
    plain = essence(inspect(RECORDED[name]))
    for form, convert in DOUBLED.items():
        assert essence(inspect(convert(RECORDED[name]))) == plain, form


def test_all_captures_say_the_same_in_each_form(inspect):
    records = joined(*RECORDED.values())
    plain = inspect(records)
    assert (plain["frames"], plain["copies"], len(plain["findings"])) == (483, 0, 17)
    for form, convert in FORMS.items():
        report = inspect(convert(records))
        assert essence(report) == essence(plain), form
        assert report["good_icrc"] == report["roce_v2_packets"] == len(records) + report["copies"]
        assert (report["copies"] >= len(records)) == (form in DOUBLED), form
        if form in WRAPPERS or form == "sections":
            assert (report["findings"], report["seconds"]) == (plain["findings"], plain["seconds"])


@pytest.mark.parametrize("form", [
    "ERSPAN III", "VXLAN-GPE of IP", "sFlow", "fragments", "trains", "sections",
    "both ends of a router", "a clock that is behind", "two ports without IP IDs"])
def test_replay_takes_the_forms_too(replay, form):
    status, text = replay(MIXTURE)
    assert (status, text.count("agrees")) == (0, 4)
    assert replay(FORMS[form](MIXTURE)) == (status, text)


@pytest.mark.unsanitized
def test_tshark_finds_the_forms_to_be_what_they_claim():
    record = RECORDED["rc-write"][4]
    claims = [(wrap(record.data), layers) for wrap, layers in WRAPPERS.values() if layers]
    parts = [*fragments([record], size=800), *fragments([record], True, 800)]
    lines = subprocess.run(
        ["tshark", "-r", "-", "-T", "fields", "-e", "frame.protocols", "-e", "infiniband.bth.psn",
         "-e", "macc.cbfc.pause_time.c3", "-e", "macc.pause_time"], capture_output=True, check=True,
        input=pcap(timed([*(frame for frame, _ in claims), *(part.data for part in parts),
                          pfc(B_MAC, {3: 77}), pause(B_MAC, 78)]))).stdout.decode().splitlines()
    for line, (_, layers) in zip(lines, claims):
        # tshark does not look inside MACsec.
        assert layers in line and ("\t4098\t" in line or layers == "macsec"), layers
    assert [line.split()[1:] for line in lines[len(claims):]] == [
        [], ["4098"], [], ["4098"], ["77"], ["78"]]


def test_wrappers_are_named(inspect):
    report = inspect(FORMS["mirror of an overlay"](RECORDED["ud"]))
    assert report["encapsulations"] == {"ERSPAN II": 3, "VXLAN": 3}
    assert report["connections"][0]["vlan"] is None
    assert inspect(FORMS["VXLAN"](RECORDED["vlan-cm-rping"]))["connections"][0]["vlan"] == 100


def test_a_capture_without_roce_says_what_it_holds(run, inspect, replay):
    ssh, arp = ipv4(6, struct.pack("!HH16x", 50000, 22)), bytes(12) + b"\x08\x06" + bytes(28)
    frames = [ssh, vxlan(ssh), arp, ssh, ipv4(50, bytes(32)), in_gre("00001234")(ssh),
              in_udp(9999, "")(ssh), erspan_2(ssh)[:60], pause(B_MAC, 0)]
    capture = section([Interface(timed(frames)), Interface(timed([bytes(40)]), 105)])
    assert inspect(capture)["other_traffic"] == {
        "TCP port 22": 2, "link type 802.11": 1, "TCP port 22 in VXLAN": 1, "ARP": 1,
        "encrypted IPsec": 1, "EtherType 0x1234 in GRE": 1, "UDP port 9999": 1,
        "cut or invalid header in ERSPAN II": 1, "PFC or pause": 1}
    assert "no RoCEv2 traffic, but 2 TCP port 22, 1 " in run("inspect", capture).stdout.decode()
    assert "no RoCEv2 frames, but 2 TCP port 22, 1 " in replay(capture)[1]


# Frames cut short

def cut_to(length, then=same):
    return lambda records: changed(records, lambda frame: then(frame[:length]))


CUTS = {
    "snap length": lambda records: snapped(records, 160),
    "snap length in a tunnel": lambda records: snapped(changed(records, vxlan), 210),
    "switch": cut_to(160),
    "switch with an FCS": cut_to(160, with_fcs),
    "ERSPAN": cut_to(160, erspan_2),
    "sFlow": lambda records: changed(records, lambda frame: sflow([frame], keep=160)),
    "first fragments alone": lambda records: [
        part for part in fragments(records, size=176) if part.data[21] == 0 and part.data[20] < 33],
    "fragments and a snap length": lambda records: snapped(fragments(records, size=400), 210),
}


@pytest.mark.parametrize("cut", CUTS)
def test_cut_frames_say_the_same(inspect, replay, cut):
    report = inspect(CUTS[cut](MIXTURE))
    assert essence(report) == essence(inspect(MIXTURE))
    assert report["cut_frames"] == sum(len(record.data) > 160 for record in MIXTURE)
    (note,) = (each["text"] for each in report["findings"] if each["kind"] == "cut")
    assert ("snap length" in note) == ("snap length" in cut)
    status, text = replay(CUTS[cut](MIXTURE))
    assert status == 2 and "was cut by" in text


@pytest.mark.parametrize("length, then", [
    (60, with_fcs), (64, same), (120, with_fcs), (112, lambda frame: frame + bytes(range(12))),
    (120, lambda frame: in_gre("100088be 00000001 10000401 00000000")(frame + b"junk"))])
def test_what_takes_the_place_of_an_icrc_is_no_bad_icrc(inspect, length, then):
    """The last capture has frames of 122 bytes, and ACKs of 62."""
    records = joined(RECORDED["loss-request"], RECORDED["nak-rnr"])
    assert essence(inspect(cut_to(length, then)(records))) == essence(inspect(records))


def test_a_cm_exchange_is_read_from_128_bytes(inspect):
    whole, cut = inspect(RECORDED["cm-rping"]), inspect(snapped(RECORDED["cm-rping"], 128))
    assert (cut["cm_exchanges"], kinds(cut)) == (whole["cm_exchanges"], ["cut"])
    assert cut["connections"][0]["directions"] == whole["connections"][0]["directions"]


def test_samples_show_no_loss_but_for_naks(inspect, replay):
    frames = [*writes(30, 1, loss_every=30)]
    chosen = [*frames[200:400:7], *frames[:200:7], frames[-6]]  # from two agents, and the NAK
    capture = [*timed(sflow(chosen[at:at + 6], 7, 128) for at in range(0, len(chosen), 6))]
    report = inspect(capture)
    assert (report["frames"], report["roce_v2_packets"]) == (10, len(chosen))
    assert (kinds(report), retransmissions(report)) == (["cut", "sampled", "lost_request"], 0)
    assert "sFlow sample" in replay(capture)[1]


# One packet seen twice

LOSSES = [("loss-request", 3, "lost_request"), ("loss-read-response", 4, "lost_response"),
          ("loss-ack", 4, "lost_ack"), ("loss-atomic-ack", 2, "lost_response"),
          ("cm-loss-rep", 2, "cm_lost")]


@pytest.mark.parametrize("name, number, kind", LOSSES)
@pytest.mark.parametrize("hop, change", [(routed, list), (same, list), (routed, without_ids)])
def test_a_loss_is_placed_among_the_capture_points(inspect, name, number, kind, hop, change):
    records = change(joined(RECORDED["rc-send"], RECORDED[name]))
    number += len(RECORDED["rc-send"])
    plain = inspect(records)
    for side, lost in ("between", {number}), ("after", ()):
        report = inspect(merged(both_ends(records, hop, lost=lost)))
        assert essence(report) == essence(plain)
        assert [(each["kind"], each["side"]) for each in report["findings"][1:]] == [(kind, side)]
        assert f"the fault is {side} them" in report["findings"][1]["text"]


@pytest.mark.parametrize("name, number", [("loss-request", 3), ("loss-read-response", 4)])
def test_a_loss_before_both_points(inspect, name, number):
    records = RECORDED[name][:number - 1] + RECORDED[name][number:]
    (_, finding) = inspect(merged(both_ends(records)))["findings"]
    assert finding["side"] == "before"
    assert finding["text"].endswith(f"on the side of {A if name == 'loss-request' else B}")


@pytest.mark.parametrize("name, number", [("loss-request", 3), ("loss-read-response", 4)])
@pytest.mark.parametrize("hop", [routed, same])
@pytest.mark.parametrize("skew_ns", [-8 * MS, -MS, MS, 8 * MS])
def test_clocks_that_differ_do_not_move_a_loss(inspect, name, number, hop, skew_ns):
    report = inspect(merged(both_ends(RECORDED[name], hop, skew_ns, {number})))
    assert essence(report) == essence(inspect(RECORDED[name]))
    assert [each["side"] for each in report["findings"] if each["kind"] != "copies"] == ["between"]


def test_replay_puts_a_late_sighting_in_its_place(replay):
    records = RECORDED["loss-request"]
    assert replay(merged(both_ends(records, skew_ns=-8 * MS, lost={3}))) == replay(records)


@pytest.mark.parametrize("end", [0, 1])
@pytest.mark.parametrize("hop, missed", [
    (routed, slice(0, 3)), (routed, slice(0, 60)), (routed, slice(70, 73)),
    (routed, slice(150, 999)), (same, slice(0, 3)), (same, slice(70, 73)),
    (same, slice(150, 999))])
def test_what_one_end_missed_the_other_makes_up_for(inspect, end, missed, hop):
    ends = both_ends(RECORDED["rc-write-long"], hop, 5 * MS)
    del ends[end][missed]
    assert essence(inspect(merged(ends))) == essence(inspect(RECORDED["rc-write-long"]))


@pytest.mark.parametrize("changes", [(same, same), (same, routed), (same, same, same)])
def test_quick_resends_without_ip_ids_are_found_among_copies(inspect, changes):
    records = [*timed(writes(6, 3, loss_every=2))]
    assert retransmissions(inspect(records)) == 36
    assert essence(inspect(repeated(records, *changes))) == essence(inspect(records))


def test_packets_that_are_alike_need_not_be_copies(inspect):
    sends = [roce(1, 2, SEND_ONLY, 9, psn) for psn in range(40)]
    cnps = [roce(2, 1, CNP, 8, 0, bytes(16))] * 20
    sacks = [roce(2, 1, ACK, 8, 0, bytes([0x1f, 0, 4, i // 2]), becn=True, ack_request=True)
             for i in range(20)]
    for frames, resent in (([*sends, ack(8, 0, 0x60), *sends, ack(8, 39)], 40),
                           ([*sends, ack(8, 4), *sends[5:], ack(8, 39)], 35),
                           ([*sends, *cnps, ack(8, 39)], 0),
                           ([*sends, *sacks, ack(8, 39)], 0)):
        report = inspect(timed(frames))
        assert (report["copies"], retransmissions(report)) == (0, resent)


@pytest.mark.parametrize("becn, ack_request", [(1, 0), (0, 1), (1, 1)])
def test_a_probe_of_the_first_packet_is_no_copy(inspect, becn, ack_request):
    sends = [roce(1, 2, SEND_ONLY, 9, psn) for psn in range(4)]
    probe = roce(1, 2, SEND_ONLY, 9, 0, becn=becn, ack_request=ack_request)
    report = inspect(timed([*sends, probe, ack(8, 3)]))
    assert (report["copies"], retransmissions(report)) == (0, 1)


@pytest.mark.parametrize("skew_ns", [0, 30 * MS, -30 * MS])
@pytest.mark.parametrize("form", ["router", "interfaces"])
def test_the_round_trip_does_not_depend_on_the_clocks(run, inspect, form, skew_ns):
    ends = both_ends(RECORDED["rc-send"], routed if form == "router" else same, skew_ns)
    capture = merged(ends) if form == "router" else section(map(Interface, ends))
    assert {(path["from"], path["to"], path["capture_points"], path["delay_us"]["mean"],
             path["round_trip_us"]) for path in inspect(capture)["paths"]} == {
        (A, B, 2, 100 + skew_ns / 1000, 200), (B, A, 2, 100 - skew_ns / 1000, 200)}
    assert "round trip 200 us" in run("inspect", capture).stdout.decode()


def test_a_mark_set_between_the_points_counts_once(inspect):
    def mark(frame):
        return patch_ip(routed(frame), 1, b"\3")

    report = inspect(repeated(RECORDED["ud"], same, mark, lambda frame: routed(mark(frame))))
    assert [end["ce_marks"] for end in report["connections"][0]["ends"]] == [3, 0]


# Files as the tools write them

@pytest.mark.unsanitized
def test_files_from_mergecap_and_editcap(inspect, tmp_path):
    def tool(*argv):
        return subprocess.run(argv, cwd=tmp_path, check=True, capture_output=True).stdout

    near, far = both_ends(MIXTURE)
    (tmp_path / "a").write_bytes(pcap(near, nano=True))
    (tmp_path / "b").write_bytes(pcap(changed(far, cooked2), LINUX_SLL2))
    tool("editcap", "-s", "200", "-a", "1:a comment", "b", "cut")
    plain = essence(inspect(MIXTURE))
    assert essence(inspect(tool("mergecap", "-w", "-", "a", "cut"))) == plain
    assert essence(inspect(tool("editcap", "-F", "modpcap", "a", "-"))) == plain


@pytest.mark.parametrize("program", ["zstd", "xz", "bzip2", "lz4", "gzip"])
def test_compressed_files(run, inspect, program):
    def compress(data):
        return subprocess.run([program, "-1c"], input=data, capture_output=True, check=True).stdout

    capture = pcapng(timed(writes(20, 2, loss_every=7)))
    whole = compress(capture[:300_000]) + compress(capture[300_000:])
    assert inspect(whole) == inspect(capture)
    result = run("inspect", whole[:-30], "--json")
    assert result.returncode == 0 and "ends too early" in json.loads(result.stdout)["warning"]


def test_rare_blocks_are_numbered_as_in_wireshark(inspect):
    first, second, third = (record.data for record in RECORDED["ud"])
    report = inspect(
        section([Interface([])]) + block(3, "<", "I", len(first), data=first)
        + block(0xbad, "<", "I", 32473) + block(5, "<", "3I", 0, 0, 0)
        + block(2, "<", "HH4I", 0, 0, 0, 0, len(second), len(second), data=second)
        + block(10, "<", "II", 0, 1 << 21, data=bytes(1 << 21))
        + block(6, "<", "5I", 0, 0, 0, len(third), len(third), data=third[:-1] + b"?"))
    assert (report["frames"], report["good_icrc"], report["findings"][0]["frame"]) == (4, 2, 4)


@pytest.mark.parametrize("damage, words", [
    (block(6, "<", "5I", 7, 0, 0, 0, 0), "an interface that the file does not describe"),
    (block(6, "<", "5I", 0, 0, 0, 99, 99), "damaged"),
    (struct.pack("<II", 6, 1 << 30), "damaged"),
    (block(1, "<", "HHIHHB3x", 1, 0, 0, 9, 1, 99), "time resolution"),
], ids=range(4))
def test_a_damaged_pcapng_gives_what_comes_before(run, damage, words):
    report = json.loads(run("inspect", pcapng(RECORDED["ud"]) + damage, "--json").stdout)
    assert report["frames"] == 3 and words in report["warning"]


def test_trains_are_split_whatever_they_hold(inspect):
    def numbered(frames):
        return [patch_ip(frame, 4, struct.pack("!H", i)) for i, frame in enumerate(frames)]

    sends = numbered(roce(1, 2, SEND_ONLY, 20 + psn % 2, psn // 2, bytes(8)) for psn in range(6))
    records = [*timed([*sends, *numbered([ack(10, 2), ack(11, 2)])])]
    first, second = trains(records)
    report = inspect([first, second])
    assert (report["frames"], report["roce_v2_frames"], report["good_icrc"]) == (2, 2, 8)
    assert essence(report) == essence(inspect(records))

    at = bth_at(first.data) + 12
    report = inspect([first._replace(data=first.data[:at] + b"?" + first.data[at + 1:])])
    assert (report["good_icrc"], report["bad_icrc"]) == (5, 1)


def test_a_cut_train_gives_no_wrong_mtu(inspect):
    report = inspect(snapped(trains(RECORDED["rc-write-long"]), 128))
    assert report["connections"][0]["mtu"] in (None, 256)
    assert {each["severity"] for each in report["findings"]} == {"note"}


def test_the_udp_ports_own_trains(inspect, replay, lan):
    pair = Pair(*lan.hosts(2, port="udp"))
    capture = lan.capture(pair.client)
    pair.run("ib_write_bw -x 1 -F -n 20 -s 32768 -p {port}")
    records = read_pcap(capture.save())
    report = inspect(records)
    assert report["frames"] < report["roce_v2_packets"] == report["good_icrc"]
    assert report["connections"][0]["directions"][0]["operations"]["write"] == {
        "messages": 20, "bytes": 20 * 32768}
    assert replay(records)[0] == 0


# Numbers used again

def messages(count, first_psn, length=8, qpns=(9, 8)):
    """Each is acknowledged before the next."""
    return [*timed((patch_ip(frame, 1, b"\0") for n in range(count) for frame in (
        roce(1, 2, SEND_ONLY, qpns[0], first_psn + n, bytes(length)),
        roce(2, 1, ACK, qpns[1], (first_psn + n), struct.pack("!I", 0x1f000001 + n)))), 10**4)]


@pytest.mark.parametrize("name", sorted(RECORDED.keys() - {"ud", "ipv6-ud", "cm-sidr"}))
def test_a_connection_that_comes_again_is_a_new_one(inspect, name):
    once = inspect(RECORDED[name])
    twice = inspect(joined(RECORDED[name], RECORDED[name], gap_ns=30 * SECOND))
    connections, exchanges, *_ = essence(once)
    assert [each | {"id": 0} for each in essence(twice)[0]] == [
        each | {"id": 0} for each in connections] * 2
    assert (len(twice["cm_exchanges"]), kinds(twice)) == (2 * len(exchanges), kinds(once) * 2)


@pytest.mark.parametrize("second", [
    messages(5, 1000), messages(5, 1002), messages(5, 900), messages(5, 1100),
    messages(5, 500_000), messages(1, 1000, 12), messages(5, 1000, qpns=(9, 7)),
    messages(5, 1000, qpns=(6, 8)), messages(5, 77, qpns=(6, 8)),
], ids=range(9))
def test_numbers_may_be_used_again_at_once(inspect, replay, second):
    records = joined(messages(5, 1000), second, gap_ns=20 * MS)
    report = inspect(records)
    assert [[end["frames"] for end in each["ends"]] for each in report["connections"]] == [
        [5, 5], [len(second) // 2] * 2]
    assert report["findings"] == []
    status, text = replay(records)
    assert (status, text.count(f"completions: {len(records) // 2})")) == (0, 2), text


def test_a_cm_exchange_may_come_again_at_once(inspect, replay):
    records = joined(RECORDED["cm-rping"], RECORDED["cm-rping"])
    report = inspect(records)
    assert ([each["connection"] for each in report["cm_exchanges"]], kinds(report)) == ([1, 2], [])
    assert "completions: 12)" in replay(records)[1]


def test_a_sender_that_hears_nothing_is_no_new_connection(inspect):
    first = messages(5, 1000)
    again = [first[-1]._replace(ns=record.ns) if record.data[42] == ACK else record
             for record in first]
    report = inspect(joined(first, again, again))
    assert (len(report["connections"]), kinds(report)) == (1, ["lost_ack"])


def test_nor_is_one_that_the_capture_lost_sight_of(inspect):
    records = messages(3000, 0)
    report = inspect(joined(records[:10], records[-10:]))
    assert (len(report["connections"]), kinds(report)) == (1, ["not_captured"])


# PFC and pause frames

def paused_write(pauses, tos=26 << 2):
    """A Write that stalls for 3 ms after its second packet, while these (us, frame) pass."""
    frames = [roce(1, 2, opcode, 9, psn, struct.pack("!12xI", 1024) * (psn == 0) + bytes(256), tos)
              for psn, opcode in enumerate([WRITE_FIRST, WRITE_MIDDLE, WRITE_MIDDLE, WRITE_LAST])]
    events = [*zip((0, 10, 3030, 3040, 3050), [*frames, ack(8, 3)]), *pauses]
    return [Record(SECOND + us * 1000, frame) for us, frame in sorted(events)]


LIFTED = [(20, pfc(B_MAC, {3: 0xffff})), (1500, pfc(B_MAC, {3: 0xffff})),
          (3020, pfc(B_MAC, {3: 0}))]


def test_a_pause_explains_a_stall(run, inspect, tmp_path):
    records = paused_write([*LIFTED, (15, roce(2, 1, CNP, 8, 0, bytes(16)))], 26 << 2 | 3)
    report = inspect(records, "--html", tmp_path / "page.html")
    assert report["pauses"] == [{
        "mac": "02:00:00:00:00:02", "address": B, "priority": 3, "frames": 3, "pauses": 1,
        "paused_us": 3000, "longest_us": 3000, "expired": 0, "link_bps": None, "never_ends": False}]
    assert [(each["kind"], each["seconds"]) for each in report["timeline"]] == [
        ("ce_mark", 0), ("ce_mark", 0), ("stall", 0.00302), ("cnp", 0), ("pause", 0.003),
        ("ce_mark", 0), ("ce_mark", 0)]
    text = run("inspect", records).stdout.decode()
    for words in (f"{B} (02:00:00:00:00:02) paused priority 3: 1 time, for 3 ms in all",
                  f"connection 1: pauses explain 1 stall of {A}, 3.02 ms in all", "frame 3: 1 CNP"):
        assert words in text
    for form in "ERSPAN II", "two ports":
        other = inspect(FORMS[form](records))
        assert (other["pauses"][0]["paused_us"], kinds(other)) == (3000, kinds(report))


@pytest.mark.parametrize("pauses, explained", [
    ([(20, pause(B_MAC, 0xffff)), (3020, pause(B_MAC, 0))], True),
    ([(20, pfc(bytes(6), {3: 0xffff}))], True),  # from a switch's port, and left to run out
    ([(20, pfc(B_MAC, {4: 0xffff})), (3020, pfc(B_MAC, {4: 0}))], False),
    ([(20, pfc(B_MAC, {3: 0xffff})), (120, pfc(B_MAC, {3: 0}))], False),
    ([(20, pfc(B_MAC, {3: 100}))], False),
    ([(20, pfc(bytes([2, 0, 0, 0, 0, 1]), {3: 0xffff}))], False),  # from the sender itself
], ids=range(6))
def test_only_a_pause_that_fits_explains_it(inspect, pauses, explained):
    assert kinds(inspect(paused_write(pauses))) == ["pause_stall"] * explained


def test_a_pause_that_runs_out_is_timed_by_the_links_speed(inspect):
    records = paused_write([(20, pfc(B_MAC, {3: 50000}))])
    for bps, paused_us in (0, 2560), (100 * 10**9, 256):
        (pauser,) = inspect(section([Interface(records, bps=bps)]))["pauses"]
        assert (pauser["paused_us"], pauser["expired"], pauser["link_bps"]) == (
            paused_us, 1, bps or 10**10)


@pytest.mark.parametrize("ms, last, words", [
    (30, 0xffff, "30 ms: the pause does not end"), (300, 0, "for 300 ms. It has"), (30, 0, None)])
def test_a_pause_that_does_not_end(inspect, ms, last, words):
    report = inspect(timed([pfc(B_MAC, {3: 0xffff})] * ms + [pfc(B_MAC, {3: last})], MS))
    assert kinds(report) == ["pause_storm"] * bool(words)
    assert not words or words in report["findings"][0]["text"]


def test_the_timeline_is_bounded(inspect):
    report = inspect(timed([pfc(B_MAC, {3: 0xffff}), pfc(B_MAC, {3: 0})] * 5000))
    assert (report["pauses"][0]["pauses"], report["pauses"][0]["paused_us"]) == (5000, 5000)
    assert sum(each["count"] for each in report["timeline"]) == 5000
    assert 32 <= len(report["timeline"]) <= 128
