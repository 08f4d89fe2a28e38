# SPDX-License-Identifier: BSD-3-Clause
"""For making and checking frames by hand, with code that shares nothing with ours."""
import ipaddress
import struct
import zlib
from typing import Optional


def icrc(packet: bytes) -> int:
    """Of an IP packet, from its header up to the ICRC."""
    masked = bytearray(packet)
    if packet[0] >> 4 == 4:  # TOS, TTL, both checksums, and the BTH's congestion bits
        variant = 1, 8, 10, 11, 26, 27, 32
    else:  # traffic class, flow label, hop limit, and the same from UDP on
        masked[0] |= 0x0f
        variant = 1, 2, 3, 7, 46, 47, 52
    for offset in variant:
        masked[offset] = 0xff
    return zlib.crc32(b"\xff" * 8 + masked)


def roce_packet(frame: bytes) -> Optional[bytes]:
    """The IP packet in an untagged Ethernet frame, if it is for UDP port 4791."""
    packet = frame[14:]
    protocol_at, udp_at = {b"\x08\x00": (9, 20), b"\x86\xdd": (6, 40)}.get(frame[12:14], (0, 0))
    if not udp_at or packet[protocol_at] != 17 or packet[udp_at + 2:udp_at + 4] != b"\x12\xb7":
        return None
    return packet[:udp_at + int.from_bytes(packet[udp_at + 4:udp_at + 6], "big")]


def has_right_icrc(packet: bytes) -> bool:
    return icrc(packet[:-4]) == int.from_bytes(packet[-4:], "little")


def send_only(src: str, dst: str, ip_id: int = 0, payload: bytes = b"data") -> bytes:
    """A sound IP packet with no UDP checksum, for a QP that does not exist."""
    addresses = ipaddress.ip_address(src).packed + ipaddress.ip_address(dst).packed
    udp_len = 8 + 12 + len(payload) + 4
    if ":" in src:
        ip = struct.pack("!IHBB", 6 << 28, udp_len, 17, 64) + addresses
    else:
        ip = struct.pack("!BBHHHBB", 0x45, 0, 20 + udp_len, ip_id, 0x4000, 64, 17)
        ip += struct.pack("!H", -int.from_bytes(ip + addresses, "big") % 0xffff) + addresses
    packet = (ip + struct.pack("!4H", 0xc000, 4791, udp_len, 0)
              + struct.pack("!BBHII", 4, 0, 0xffff, 0xabcdef, 0) + payload)
    return packet + struct.pack("<I", icrc(packet))
