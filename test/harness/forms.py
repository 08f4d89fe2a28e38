# SPDX-License-Identifier: BSD-3-Clause
"""The forms in which networks and tools deliver a capture, made from a plain one.

`python3 -m harness.forms FOLDER` writes small examples, from which the fuzzer starts.
"""
import itertools
import lzma
import struct
import sys
import zlib
from collections.abc import Callable, Container, Iterable, Iterator
from pathlib import Path

from .frames import icrc
from .pcaps import (LINUX_SLL, LINUX_SLL2, OURS, RAW_IP, Interface, Record, changed, cooked,
                    cooked2, pcap, read_pcap, section, tagged)

Wrap = Callable[[bytes], bytes]
Form = Callable[[list[Record]], bytes]

IP_IN_IP, UDP, IPV6_IN_IP, ROUTING, FRAGMENT, GRE, ETHERNET_IN_IP = 4, 17, 41, 43, 44, 47, 143
OUTER_MACS = bytes.fromhex("0200c6336402 0200c6336401")
BRIDGED = b"\x65\x58"


def ip_at(frame: bytes) -> int:
    return 18 if frame[12:14] == b"\x81\0" else 14


def ip_of(frame: bytes) -> bytes:
    return frame[ip_at(frame):]


def type_of(frame: bytes) -> bytes:
    return frame[ip_at(frame) - 2:ip_at(frame)]


def is_v4(frame: bytes) -> bool:
    return type_of(frame) == b"\x08\0"


def bth_at(frame: bytes) -> int:
    return ip_at(frame) + (28 if is_v4(frame) else 48)


def sender(frame: bytes) -> bytes:
    return ip_of(frame)[12:16] if is_v4(frame) else ip_of(frame)[8:24]


def checksummed(ip: bytes) -> bytes:
    total = int.from_bytes(ip[:10] + ip[12:20], "big")
    return ip[:10] + struct.pack("!H", -total % 0xffff) + ip[12:] if ip[0] >> 4 == 4 else ip


def patch_ip(frame: bytes, offset: int, data: bytes) -> bytes:
    """With the checksum and the ICRC made right again."""
    ip = ip_of(frame)[:-4]
    ip = checksummed(ip[:offset] + data + ip[offset + len(data):])
    return frame[:ip_at(frame)] + ip + struct.pack("<I", icrc(ip))


def with_fcs(frame: bytes) -> bytes:
    return frame + struct.pack("<I", zlib.crc32(frame))


# Mirrors and overlays

def ipv4(protocol: int, payload: bytes, ident: int = 0, fragment: int = 0x4000) -> bytes:
    header = struct.pack("!BBHHHBB2x8B", 0x45, 0, 20 + len(payload), ident, fragment, 64, protocol,
                         198, 51, 100, 1, 198, 51, 100, 2)
    return OUTER_MACS + b"\x08\0" + checksummed(header) + payload


def ipv6(protocol: int, payload: bytes) -> bytes:
    addresses = b"".join(b"\x20\x01\x0d\xb8\0\1" + bytes(9) + bytes([host]) for host in (1, 2))
    return (OUTER_MACS + b"\x86\xdd" + struct.pack("!IHBB", 6 << 28, len(payload), protocol, 64)
            + addresses + payload)


def udp(port: int, payload: bytes) -> bytes:
    return struct.pack("!4H", 0xc000 | len(payload) & 0xfff, port, 8 + len(payload), 0) + payload


def in_udp(port: int, header: str) -> Wrap:
    return lambda frame: ipv4(UDP, udp(port, bytes.fromhex(header) + frame))


def in_gre(header: str) -> Wrap:
    return lambda frame: ipv4(GRE, bytes.fromhex(header) + frame)


def in_ethernet(header: str) -> Wrap:
    return lambda frame: OUTER_MACS + bytes.fromhex(header) + frame


def erspan_3(frame: bytes, flags: int = 0) -> bytes:
    """Its sequence number and timestamp change from frame to frame."""
    noise = zlib.crc32(frame)
    return ipv4(GRE, struct.pack("!HHIHHIHH", 0x1000, 0x22eb, noise, 0x2000, 1, noise, 0, flags)
                + struct.pack("!II", 3 << 26, noise) * (flags & 1) + frame)


def sflow(frames: Iterable[bytes], rate: int = 1, keep: int = 9999,
          expanded: bool = False) -> bytes:
    def item(kind: int, body: bytes) -> bytes:
        return struct.pack("!II", kind, len(body)) + body

    def sample(frame: bytes) -> bytes:
        kept = frame[:keep]
        fields = (1, 0, 7, rate, 0, 0, 0, 7, 0, 8, 2) if expanded else (1, 7, rate, 0, 0, 7, 8, 2)
        header = struct.pack("!4I", 1, len(frame) + 4, 4, len(kept)) + kept + bytes(-len(kept) % 4)
        return item(3 if expanded else 1, struct.pack(f"!{len(fields)}I", *fields)
                    + item(1001, bytes(16)) + item(1, header))

    samples = [item(2, bytes(12)), *map(sample, frames)]  # the first is of counters
    return ipv4(UDP, udp(6343, struct.pack("!7I", 5, 1, 0xc6336401, 0, 1, 1, len(samples))
                         + b"".join(samples)))


VXLAN = "08000000 00002a00"
vxlan = in_udp(4789, VXLAN)
erspan_2 = in_gre("100088be 00000001 10000001 00000000")

# Each with the layers that tshark must find in it, or None where tshark does not know them.
WRAPPERS: dict[str, tuple[Wrap, str | None]] = {
    "ERSPAN I": (in_gre("000088be"), "gre:erspan:eth"),
    "ERSPAN II": (erspan_2, "gre:erspan:eth"),
    "ERSPAN II with the FCS": (lambda frame: erspan_2(with_fcs(frame)), "gre:erspan:eth"),
    "ERSPAN III": (erspan_3, "gre:erspan:eth"),
    "ERSPAN III with a subheader": (lambda frame: erspan_3(frame, 1), "gre:erspan:eth"),
    "ERSPAN III of IP": (lambda frame: erspan_3(ip_of(frame), 2 << 10), None),
    "Spectrum mirror": (in_gre("00008949" + "00" * 22), None),
    "GRE of Ethernet": (in_gre("b0006558 00000000 00000007 00000009"), "gre:eth"),
    "GRE of IP": (lambda frame: ipv4(GRE, bytes(2) + type_of(frame) + ip_of(frame)), "gre:ip"),
    "GRE over IPv6": (lambda frame: ipv6(GRE, bytes(2) + BRIDGED + frame), "ipv6:gre:eth"),
    "GRE in UDP": (in_udp(4754, "00006558"), "udp:gre:eth"),
    "NVGRE": (in_gre("20006558 00002a01"), "gre:eth"),
    "VXLAN": (vxlan, "vxlan:eth"),
    "VXLAN on Linux's port": (in_udp(8472, VXLAN), None),
    "VXLAN on any port": (in_udp(10800, VXLAN), None),
    "VXLAN over IPv6": (lambda frame: ipv6(UDP, udp(4789, bytes.fromhex(VXLAN) + frame)),
                        "ipv6:udp:vxlan:eth"),
    "VXLAN-GPE": (in_udp(4790, "0c000003 00002a00"), "udp:eth"),
    "VXLAN-GPE of IP": (lambda frame: in_udp(4790, f"0c00000{2 - is_v4(frame)} 00002a00")(
        ip_of(frame)), "udp:ip"),
    "NSH": (in_udp(4790, "0c000004 00002a00 0fc60103 000001ff" + "00" * 16), "udp:nsh:eth"),
    "Geneve": (in_udp(6081, "02006558 00002a00 01080101 00000007"), "geneve:eth"),
    "Geneve of IP": (lambda frame: in_udp(6081, f"0000{type_of(frame).hex()} 00002a00")(
        ip_of(frame)), "geneve:ip"),
    "IP in IP": (lambda frame: ipv4(IP_IN_IP if is_v4(frame) else IPV6_IN_IP, ip_of(frame)),
                 "ip:ip"),
    "SRv6": (lambda frame: ipv6(ROUTING, bytes([ETHERNET_IN_IP, 2, 4]) + bytes(21) + frame),
             "ipv6.routing:eth"),
    "MPLS of IP": (lambda frame: in_ethernet("8847 00064040 000c8140")(ip_of(frame)), "type:mpls"),
    "MPLS pseudowire": (in_ethernet("8847 000c8140 00000000"), "pwethcw:eth"),
    "MPLS with no control word": (in_ethernet("8847 000c8140"), None),
    "MPLS in UDP": (lambda frame: in_udp(6635, "000c8140")(ip_of(frame)), "udp:mpls"),
    "802.1ah": (in_ethernet("88a8000588e7 0000002a"), "ieee8021ad"),
    "three tags": (tagged("91000005 88a80006 81000000"), "vlan:ethertype:ieee8021ad"),
    "VN-Tag": (tagged("8926 00010002"), "vntag"),
    "E-Tag": (tagged("893f 000000010000"), "etag"),
    "Cisco metadata": (tagged("8909 01010001002a"), "cmd"),
    "MACsec": (lambda frame: tagged("88e5 200000000001 0200c63364010001")(frame) + bytes(16),
               "macsec"),
    "Arista timestamp": (tagged("d28b 00010010 6000000000000001"), "avsp"),
    "short Arista timestamp": (tagged("d28b 00010120 600000000001"), "avsp"),
    "timestamp for a source": (
        lambda frame: frame[:8] + with_fcs(frame)[-4:] + frame[12:], "eth:ethertype"),
    "timestamp trailer": (lambda frame: with_fcs(with_fcs(frame) + bytes(range(12))),
                          "eth:ethertype"),
    "TZSP": (in_udp(37008, "01000001 00 2804 00000001 01"), "tzsp:eth"),
    "sFlow": (lambda frame: sflow([frame]), "sflow:eth"),
    "expanded sFlow": (lambda frame: sflow([frame], expanded=True), "sflow:eth"),
    "mirror of an overlay": (lambda frame: tagged("81000009")(erspan_2(vxlan(frame))),
                             "erspan:eth:ethertype:ip:udp:vxlan:eth"),
}


def fragments(records: list[Record], over_ipv6: bool = False, size: int = 96,
              backwards: bool = False) -> Iterator[Record]:
    for ident, record in enumerate(records):
        whole = udp(4789, bytes.fromhex(VXLAN) + record.data)
        for at in range(0, len(whole), size)[::-1 if backwards else 1]:
            part, more = whole[at:at + size], at + size < len(whole)
            yield record._replace(data=(
                ipv6(FRAGMENT, struct.pack("!BxHI", UDP, at | more, ident) + part) if over_ipv6
                else ipv4(UDP, part, ident, at // 8 | more << 13)))


def snapped(records: Iterable[Record], length: int) -> list[Record]:
    return [Record(ns, data[:length], len(data[length:])) for ns, data, _ in records]


# A host's own capture

def trains(records: list[Record]) -> Iterator[Record]:
    """Joins the packets that the kernel could have sent as one datagram."""
    def route(frame: bytes) -> bytes:
        return frame[:12] + frame[bth_at(frame) - 8:bth_at(frame) - 4]

    def follows(run: list[Record], record: Record) -> bool:
        first, last, frame = run[0].data, run[-1].data, record.data
        step = int.from_bytes(ip_of(frame)[4:6], "big") - int.from_bytes(ip_of(last)[4:6], "big")
        return (len(frame) <= len(first) == len(last) and len(run) < 14
                and route(frame) == route(first) and record.ns - run[0].ns < 10**7
                and (step == 1 or not is_v4(frame)))

    runs: list[list[Record]] = []
    for record in records:
        if runs and follows(runs[-1], record):
            runs[-1].append(record)
        else:
            runs.append([record])
    for run in runs:
        first, at = run[0].data, bth_at(run[0].data)
        frame = bytearray(first[:at] + b"".join(record.data[at:] for record in run))
        struct.pack_into("!H", frame, at - 4, len(frame) - at + 8)
        struct.pack_into("!H", frame, *((ip_at(first) + 2, len(frame) - at + 28) if is_v4(first)
                                        else (ip_at(first) + 4, len(frame) - at + 8)))
        yield run[0]._replace(data=frame[:ip_at(first)] + checksummed(ip_of(bytes(frame))))


# One packet seen twice

def routed(frame: bytes) -> bytes:
    at = 8 if is_v4(frame) else 7
    return patch_ip(b"\x02\x01" + frame[2:6] + b"\x02\x01" + frame[8:], at,
                    bytes([ip_of(frame)[at] - 1]))


def without_ids(records: list[Record]) -> list[Record]:
    return changed(records, lambda frame: patch_ip(frame, 4, bytes(2)) if is_v4(frame) else frame)


def both_ends(records: list[Record], hop: Wrap = routed, skew_ns: int = 0,
              lost: Container[int] = ()) -> tuple[list[Record], list[Record]]:
    """What the first sender and its peer capture. The path takes 100 us, and loses these frames."""
    ends: tuple[list[Record], list[Record]] = [], []
    for number, (ns, frame, _) in enumerate(records, 1):
        end, ns = sender(frame) != sender(records[0].data), ns + number * 110_000
        ends[end].append(Record(ns + skew_ns * end, frame))
        if number not in lost:
            ends[not end].append(Record(ns + 100_000 + skew_ns * (not end), hop(frame)))
    return ends


def merged(ends: Iterable[list[Record]]) -> bytes:
    return pcap(sorted(itertools.chain(*ends), key=lambda record: record.ns))


def repeated(records: list[Record], *changes: Wrap) -> bytes:
    return pcap(record._replace(data=change(record.data))
                for record in records for change in changes)


def same(frame: bytes) -> bytes:
    return frame


DOUBLED: dict[str, Form] = {
    "both ends of a router": lambda records: merged(both_ends(records)),
    "both ends of a switch": lambda records: merged(both_ends(records, same)),
    "a clock that is ahead": lambda records: merged(both_ends(records, skew_ns=700 * 10**6)),
    "a clock that is behind": lambda records: merged(both_ends(records, same, -3 * 10**6)),
    "an interface for each end": lambda records: section(
        map(Interface, both_ends(records, same, 40 * 10**6))),
    "both ends without IP IDs": lambda records: merged(both_ends(without_ids(records))),
    "two ports": lambda records: repeated(records, same, same),
    "two ports without IP IDs": lambda records: repeated(without_ids(records), same, same),
    "three ports": lambda records: repeated(records, same, same, same),
    "two ports in ERSPAN": lambda records: repeated(records, erspan_2, erspan_2),
    "in and out in ERSPAN III": lambda records: repeated(
        without_ids(records), erspan_3, lambda frame: erspan_3(frame, 8)),
    "overlay and underlay": lambda records: repeated(records, same, vxlan),
}


def sections(records: list[Record]) -> bytes:
    """Each with its own byte order, link types and clocks."""
    thirds = [records[len(records) * i // 3:len(records) * (i + 1) // 3] for i in range(3)]
    return (section([Interface([], 105), Interface(thirds[0], resolution=6)], ">")
            + section([Interface(changed(thirds[1], cooked), LINUX_SLL, 0x80 + 32, 10**9)])
            + section([Interface([]), Interface([], RAW_IP),
                       Interface(changed(thirds[2], cooked2), LINUX_SLL2)], ">"))


def wrapped(wrap: Wrap) -> Form:
    return lambda records: pcap(changed(records, wrap))


FORMS: dict[str, Form] = {name: wrapped(wrap) for name, (wrap, _) in WRAPPERS.items()} | {
    "fragments": lambda records: pcap(fragments(records)),
    "fragments from the last": lambda records: pcap(fragments(records, backwards=True)),
    "IPv6 fragments": lambda records: pcap(fragments(records, over_ipv6=True)),
    "trains": lambda records: pcap(trains(records)),
    "trains in an overlay": lambda records: pcap(changed(trains(records), vxlan)),
    "sections": sections,
} | DOUBLED


# Pauses

def pfc(mac: bytes, quanta: dict[int, int]) -> bytes:
    times = (quanta.get(priority, 0) for priority in range(8))
    return (bytes.fromhex("0180c2000001") + mac + struct.pack(
        "!11H", 0x8808, 0x0101, sum(1 << priority for priority in quanta), *times)).ljust(60, b"\0")


def pause(mac: bytes, quanta: int) -> bytes:
    return (bytes.fromhex("0180c2000001") + mac + struct.pack("!3H", 0x8808, 1, quanta)).ljust(
        60, b"\0")


def write_examples(folder: Path) -> None:
    def load(name: str) -> list[Record]:
        return read_pcap(OURS / f"{name}.pcap")

    records = [*load("ipv6-rc-tclass"), *load("loss-atomic-ack"), *load("cm-rping")[:5]]
    write = load("rc-write-long")[:4]
    pauses = [Record(write[1].ns + i * 10**5, frame) for i, frame in enumerate(
        [pfc(write[0].data[:6], {0: 900, 3: 9}), pause(OUTER_MACS[:6], 9), pfc(bytes(6), {0: 0})])]
    examples = [*(form(records) for form in FORMS.values()), pcap(trains(write)),
                merged([write, pauses]), lzma.compress(pcap(records), preset=0),
                merged(both_ends(load("loss-ack"), skew_ns=10**7, lost={2, 4})),
                pcap(snapped(changed(records, vxlan), 140)),
                pcap([Record(0, sflow((record.data for record in records), 64, 128))]),
                pcap([*load("rc-write"), *(record._replace(ns=record.ns + 10**9)
                                           for record in load("rc-write"))])]
    folder.mkdir(parents=True, exist_ok=True)
    for number, example in enumerate(examples):
        (folder / f"form-{number}").write_bytes(example)


if __name__ == "__main__":
    write_examples(Path(sys.argv[1]))
