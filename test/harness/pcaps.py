# SPDX-License-Identifier: BSD-3-Clause
"""Making up captures, with no code in common with the product."""
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from .build import SOURCE
from .frames import icrc

OURS = SOURCE / "pcaps/softroce"
ETHERNET, RAW_IP, LINUX_SLL, LINUX_SLL2 = 1, 101, 113, 276
SEND_ONLY, WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, ACK, CNP = 0x04, 0x06, 0x07, 0x08, 0x11, 0x81
READ_REQUEST, READ_FIRST, READ_MIDDLE, READ_LAST = range(0x0c, 0x10)
MAD = 14 + 20 + 8 + 12 + 8  # where it starts, over IPv4


class Record(NamedTuple):
    ns: int
    data: bytes
    missing: int = 0  # bytes that the snap length cut off


def read_pcap(path: Path) -> list[Record]:
    """Reads little-endian pcap."""
    data, at, records = path.read_bytes(), 24, []
    unit = {0xa1b2c3d4: 1000, 0xa1b23c4d: 1}[int.from_bytes(data[:4], "little")]
    while at < len(data):
        seconds, fraction, captured, length = struct.unpack_from("<4I", data, at)
        at += 16 + captured
        assert at <= len(data), f"{path} ends in the middle of a frame"
        records.append(Record(seconds * 10**9 + fraction * unit, data[at - captured:at],
                              length - captured))
    return records


def pcap_pieces(records: Iterable[Record], link: int = ETHERNET, order: str = "<",
                nano: bool = False) -> Iterator[bytes]:
    yield struct.pack(order + "IHHiIII", 0xa1b23c4d if nano else 0xa1b2c3d4, 2, 4, 0, 0, 1 << 18,
                      link)
    for ns, data, missing in records:
        yield struct.pack(order + "4I", ns // 10**9, ns % 10**9 // (1 if nano else 1000),
                          len(data), len(data) + missing) + data


def pcap(records: Iterable[Record], link: int = ETHERNET, order: str = "<",
         nano: bool = False) -> bytes:
    return b"".join(pcap_pieces(records, link, order, nano))


def block(kind: int, order: str, layout: str, *fields: int, data: bytes = b"") -> bytes:
    body = struct.pack(order + layout, *fields) + data + bytes(-len(data) % 4)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


class Interface(NamedTuple):
    records: Iterable[Record]
    link: int = ETHERNET
    resolution: int = 9  # a power of ten, or with 0x80 of two
    offset: int = 0  # seconds
    bps: int = 0


def section(interfaces: Iterable[Interface], order: str = "<") -> bytes:
    """Of pcapng, with the interfaces' records merged by time."""
    blocks, packets = [block(0x0a0d0d0a, order, "IHHq", 0x1a2b3c4d, 1, 0, -1)], []
    for index, (records, link, resolution, offset, bps) in enumerate(interfaces):
        options = struct.pack(order + "HHB3xHHQHHQI", 9, 1, resolution, 14, 8, offset, 8, 8, bps, 0)
        blocks.append(block(1, order, "HHI", link, 0, 0, data=options))
        per_second = 2 ** (resolution - 0x80) if resolution > 0x80 else 10 ** resolution
        for ns, data, missing in records:
            ticks = -((offset * 10**9 - ns) * per_second // 10**9)
            packets.append((ns, block(6, order, "5I", index, *divmod(ticks, 1 << 32), len(data),
                                      len(data) + missing, data=data)))
    return b"".join(blocks + [packet for _, packet in sorted(packets, key=lambda each: each[0])])


def pcapng(records: Iterable[Record], order: str = "<") -> bytes:
    return section([Interface(records)], order)


def changed(records: Iterable[Record], change: Callable[[bytes], bytes]) -> list[Record]:
    return [record._replace(data=change(record.data)) for record in records]


def cooked(frame: bytes) -> bytes:
    return struct.pack("!HHH8s", 0, 1, 6, frame[6:12]) + frame[12:]


def cooked2(frame: bytes, interface: int = 2) -> bytes:
    return frame[12:14] + struct.pack("!2xIHBB8s", interface, 1, 0, 6, frame[6:12]) + frame[14:]


def tagged(tags: str) -> Callable[[bytes], bytes]:
    return lambda frame: frame[:12] + bytes.fromhex(tags) + frame[12:]


def roce(src: int, dst: int, opcode: int, qpn: int, psn: int, rest: bytes = b"",
         tos: int = 0, becn: bool = False, ack_request: bool = False) -> bytes:
    """A frame from 192.0.2.`src`. `rest` follows the BTH, and is a multiple of four bytes."""
    packet = struct.pack("!BBHHHBBH8BHHHHBBHII", 0x45, tos, len(rest) + 44, 0, 0x4000, 64, 17, 0,
                         192, 0, 2, src, 192, 0, 2, dst, 0xc000, 4791, len(rest) + 24, 0,
                         opcode, 0, 0xffff, becn << 30 | qpn,
                         ack_request << 31 | psn % (1 << 24)) + rest
    return (bytes([2, 0, 0, 0, 0, dst, 2, 0, 0, 0, 0, src, 8, 0]) + packet
            + icrc(packet).to_bytes(4, "little"))


def ack(qpn: int, psn: int, syndrome: int = 0x1f) -> bytes:
    return roce(2, 1, ACK, qpn, psn, bytes([syndrome, 0, 0, 0]))


def timed(frames: Iterable[bytes], step_ns: int = 1000) -> Iterator[Record]:
    return (Record(10**18 + i * step_ns, frame) for i, frame in enumerate(frames))


def refused_at_first(records: list[Record], times: int = 2) -> list[Record]:
    """A CM exchange whose REQ first finds no listener."""
    request, data = records[0], bytearray(read_pcap(OURS / "cm-reject-no-listener.pcap")[1].data)
    data[MAD + 8:MAD + 16] = request.data[MAD + 8:MAD + 16]  # the transaction
    data[MAD + 28:MAD + 32] = request.data[MAD + 24:MAD + 28]  # the client's ID
    data[-4:] = icrc(bytes(data[14:-4])).to_bytes(4, "little")
    return [Record(request.ns - (times - i) * 10**7, frame)
            for i in range(times) for frame in (request.data, bytes(data))] + records


def writes(rounds: int, connections: int, mtu: int = 1024, loss_every: int = 0) -> Iterator[bytes]:
    """Each round, every connection writes 16 packets. QP 0x100 + n talks to QP 0x10000 + n."""
    opcodes = [WRITE_FIRST, *[WRITE_MIDDLE] * 14, WRITE_LAST]
    for number in range(rounds):
        for n in range(connections):
            psn = n * 1000003 + number * 16
            packets = [roce(1, 2, opcode, 0x10000 + n, psn + i,
                            struct.pack("!12xI", 16 * mtu) * (i == 0) + bytes(mtu))
                       for i, opcode in enumerate(opcodes)]
            yield from packets
            if loss_every and (number + 1) % loss_every == 0:
                yield ack(0x100 + n, psn + 12, 0x60)
                yield from packets[12:]
            yield ack(0x100 + n, psn + 15)
