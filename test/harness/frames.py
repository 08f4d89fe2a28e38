# SPDX-License-Identifier: BSD-3-Clause
"""For making frames by hand, with code that shares nothing with ours."""
import zlib


def icrc(packet: bytes) -> int:
    """Of an IPv4 packet, from its header up to the ICRC."""
    masked = bytearray(packet)
    for offset in 1, 8, 10, 11, 26, 27, 32:
        masked[offset] = 0xff
    return zlib.crc32(b"\xff" * 8 + masked)
