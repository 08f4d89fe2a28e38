# SPDX-License-Identifier: BSD-3-Clause
"""Hand-made frames: each fault is counted under its own name, and changes no memory."""
import json
import socket
import struct
from types import SimpleNamespace

import pytest

from harness import wait_until
from harness.frames import icrc

pytestmark = pytest.mark.root

SEND_FIRST, SEND_MIDDLE, SEND_ONLY, WRITE_ONLY, READ, ACK, FETCH_ADD = 0, 1, 4, 10, 12, 17, 20
UC_SEND_ONLY, UD_SEND_ONLY, CNP = 0x24, 0x64, 0x81
ACKED, RNR_NAK, SEQUENCE_NAK, INVALID_REQUEST, REMOTE_ACCESS = 0x1f, 0x20 | 12, 0x60, 0x61, 0x62
PSN, MTU = 0x1000, 256  # as in programs/target.c
ETH_P_IP, DONT_FRAGMENT = 0x0800, 0x4000
BTH = 14 + 20 + 8
NO_FAULT = {"rx_packets", "rx_bytes", "rx_kept"}


def ip_checksum(header):
    return 0xffff - int.from_bytes(header, "big") % 0xffff


class Peer:
    """Plays the other end of the target's QPs, with code that shares nothing with ours."""

    def __init__(self, wire, target):
        self.wire, self.target = wire, target

    def frame(self, opcode, body=b"", qp="open", psn=PSN, version=0, pkey=0xffff, src=None,
              dst=None, options=b"", ip_extra=0, udp_extra=0, ip_error=0, icrc_error=0,
              ip_id=1):
        wire = self.wire
        bth = struct.pack("!BBHII", opcode, version, pkey, getattr(self.target, qp, 0xabcdef),
                          1 << 31 | psn)
        ip_len, udp_len = 20 + len(options), 8 + len(bth + body) + 4
        udp = struct.pack("!4H", 0xc000, 4791, udp_len + udp_extra, 0)
        ip = bytearray(struct.pack("!BBHHHBBH4s4s", 0x40 | ip_len // 4, 0,
                                   ip_len + udp_len + ip_extra, ip_id, DONT_FRAGMENT, 64, 17, 0,
                                   socket.inet_aton(src or wire.ip),
                                   socket.inet_aton(dst or wire.host.ip)) + options)
        struct.pack_into("!H", ip, 10, ip_checksum(ip) ^ ip_error)
        packet = ip + udp + bth + body
        return wire.ethernet + packet + struct.pack("<I", icrc(packet) ^ icrc_error)

    def over_ipv6(self, frame):
        wire, datagram = self.wire, frame[BTH - 8:-4]
        addresses = (socket.inet_pton(socket.AF_INET6, ip) for ip in (wire.ip6, wire.host.ip6))
        packet = struct.pack("!IHBB16s16s", 6 << 28, len(datagram) + 4, 17, 64, *addresses)
        packet += datagram
        return wire.ethernet[:12] + b"\x86\xdd" + packet + struct.pack("<I", icrc(packet))

    def expect_no_flipped_bit_to_pass(self, frame, bth, reminder=None):
        """`reminder` is a sound frame that shows, before each, how we number our packets."""
        host, bits = self.wire.host, range(8 * bth, 8 * len(frame))
        bits = [bit for bit in bits if bit // 8 != bth + 4]  # switches may change that byte
        before, sent = host.counters(), 0
        for first in range(0, len(bits), 64):  # which any receive buffer holds
            for bit in bits[first:first + 64]:
                flipped = bytearray(frame)
                flipped[bit // 8] ^= 1 << bit % 8
                sent += len([self.wire.socket.send(each) for each in (reminder, flipped) if each])
            wait_until(lambda: host.counters()["rx_packets"] - before["rx_packets"] == sent, "all")

        def dropped():
            counters = host.counters()
            return sum(counters[name] - before[name] for name in ("rx_bad_icrc", "rx_bad_version"))

        wait_until(lambda: dropped() == len(bits), "each to be dropped", timeout=10)

    def reth(self, offset=0, length=8, key_error=0):
        return struct.pack("!QII", self.target.va + offset, self.target.rkey ^ key_error, length)

    def write(self, data=b"damaged!", offset=0, key_error=0, **faults):
        return self.frame(WRITE_ONLY, self.reth(offset, len(data), key_error) + data, **faults)

    def fetch_add(self, offset):
        return self.frame(FETCH_ADD, self.reth(offset)[:12] + struct.pack("!QQ", 1, 0))

    def expect_counted(self, frame, reason):
        host = self.wire.host
        before = host.counters()

        def faults():
            return {name: count - before[name] for name, count in host.counters().items()
                    if name.startswith("rx_") and name not in NO_FAULT and count != before[name]}

        self.wire.socket.send(frame)
        assert wait_until(faults, reason, timeout=10) == {reason: 1}

    def answer(self):
        """The syndrome and PSN of the next RoCE frame, which must be an acknowledgement."""
        while (frame := self.wire.socket.recv(2048))[36:38] != struct.pack("!H", 4791):
            pass
        assert frame[BTH] == ACK
        assert frame[BTH + 16:BTH + 20] == struct.pack("<I", icrc(frame[14:BTH + 16]))
        return frame[BTH + 12], int.from_bytes(frame[BTH + 9:BTH + 12], "big")

    def memory(self):
        self.target.process.close_stdin()
        return bytes.fromhex(self.target.process.wait().stdout.splitlines()[1]).rstrip(b"\0")


@pytest.fixture(scope="module")
def wire(request, module_lab):
    lan = module_lab.lan(port=getattr(request, "param", "af_packet"))
    host, (node, address) = lan.host(), lan.node()
    macs = bytes.fromhex((host.device()["mac"] + address.mac).replace(":", ""))
    return SimpleNamespace(host=host, node=node, ip=address.ip, ip6=address.ip6,
                           ethernet=macs + struct.pack("!H", ETH_P_IP))


@pytest.fixture
def peer(wire, build):
    process = wire.host.start(build.program("target"), f"::ffff:{wire.ip}")
    numbers = json.loads(process.wait_for_output(r"^\{.*\}$")[0])
    with wire.node.raw_socket() as wire.socket:
        wire.socket.bind(("eth0", ETH_P_IP))
        wire.socket.settimeout(10)
        yield Peer(wire, SimpleNamespace(process=process, **numbers))
    process.close()


def named(cases):
    return pytest.mark.parametrize("case", cases.values(), ids=cases.keys())


@named({
    "wrong ICRC": ("rx_bad_icrc", lambda p: p.write(icrc_error=1 << 31)),
    "flipped payload": ("rx_bad_icrc", lambda p: p.write().replace(b"damaged!", b"damaged?")),
    "wrong IP checksum": ("rx_bad_ip_checksum", lambda p: p.write(ip_error=1)),
    "cut short": ("rx_truncated", lambda p: p.write()[:-1]),
    "long IP length": ("rx_truncated", lambda p: p.write(ip_extra=4, udp_extra=4)),
    "no RETH": ("rx_truncated", lambda p: p.frame(WRITE_ONLY, bytes(8))),
    "wrong UDP length": ("rx_bad_ip", lambda p: p.write(udp_extra=-4)),
    "IP options": ("rx_bad_ip", lambda p: p.write(options=bytes(4))),
    "transport version": ("rx_bad_version", lambda p: p.write(version=1)),
    "vendor opcode": ("rx_unknown_opcode", lambda p: p.frame(0xc4, bytes(8))),
    "ACK with a payload": ("rx_bad_length", lambda p: p.frame(ACK, bytes(8))),
    "other partition": ("rx_bad_pkey", lambda p: p.write(pkey=0x8001)),
    "other destination": ("rx_wrong_address", lambda p: p.write(dst="192.0.2.77")),
    "other source": ("rx_wrong_peer", lambda p: p.write(src="192.0.2.77")),
    "no such QP": ("rx_unknown_qp", lambda p: p.write(qp="none")),
    "QP not ready": ("rx_wrong_state", lambda p: p.write(qp="idle")),
    "UC to an RC QP": ("rx_wrong_service", lambda p: p.frame(UC_SEND_ONLY, b"damaged!")),
    "wrong queue key": ("rx_bad_qkey", lambda p: p.frame(UD_SEND_ONLY, bytes(16), qp="datagram")),
    "ACK of nothing": ("rx_stale_response", lambda p: p.frame(ACK, bytes([ACKED, 0, 0, 1]))),
    "congestion notice": ("rx_cnp", lambda p: p.frame(CNP, bytes(16))),
})
def test_dropped_in_silence_and_the_connection_goes_on(peer, case):
    reason, make = case
    peer.expect_counted(make(peer), reason)
    peer.wire.socket.send(peer.write(b"good", offset=8))
    assert peer.answer() == (ACKED, PSN)
    assert peer.memory() == bytes(8) + b"good"


@named({
    "gap": ("rx_out_of_sequence", SEQUENCE_NAK, lambda p: p.write(psn=PSN + 1)),
    "no receive": ("rx_no_receive", RNR_NAK, lambda p: p.frame(SEND_ONLY, b"data", qp="closed")),
    "reserved opcode": ("rx_unknown_opcode", INVALID_REQUEST, lambda p: p.frame(0x1f)),
    "beyond the MTU": ("rx_bad_length", INVALID_REQUEST, lambda p: p.write(b"x" * (MTU + 4))),
    "short first": ("rx_bad_length", INVALID_REQUEST, lambda p: p.frame(SEND_FIRST, b"data")),
    "more than announced": ("rx_bad_length", INVALID_REQUEST,
                            lambda p: p.frame(WRITE_ONLY, p.reth(length=4) + b"damaged!")),
    "middle without a first": ("rx_bad_opcode_sequence", INVALID_REQUEST,
                               lambda p: p.frame(SEND_MIDDLE, b"x" * MTU)),
    "WRITE not enabled": ("rx_operation_disabled", INVALID_REQUEST, lambda p: p.write(qp="closed")),
    "misaligned atomic": ("rx_misaligned_atomic", INVALID_REQUEST, lambda p: p.fetch_add(4)),
    "SEND too long": ("rx_receive_too_short", INVALID_REQUEST,
                      lambda p: p.frame(SEND_ONLY, b"x" * 68)),
    "wrong key": ("rx_access_denied", REMOTE_ACCESS, lambda p: p.write(key_error=1)),
    "WRITE across the end": ("rx_access_denied", REMOTE_ACCESS,
                             lambda p: p.write(offset=p.target.size - 4)),
    "READ before the start": ("rx_access_denied", REMOTE_ACCESS,
                              lambda p: p.frame(READ, p.reth(offset=-1))),
    "atomic past the end": ("rx_access_denied", REMOTE_ACCESS,
                            lambda p: p.fetch_add(p.target.size)),
})
def test_refused_with_a_nak(peer, case):
    reason, syndrome, make = case
    peer.expect_counted(make(peer), reason)
    assert peer.answer() == (syndrome, PSN)
    assert peer.memory() == b""


def test_a_duplicate_is_acknowledged_and_not_executed(peer):
    peer.wire.socket.send(peer.write(b"good"))
    assert peer.answer() == (ACKED, PSN)
    peer.expect_counted(peer.write(), "rx_duplicate")
    assert peer.answer() == (ACKED, PSN)
    assert peer.memory() == b"good"


@pytest.mark.parametrize("wire", ["udp"], indirect=True)
@pytest.mark.parametrize("ip_id", [0, 5, 0x9abc], ids=["alone", "in_a_train", "counted"])
def test_a_socket_hides_the_ip_id_yet_no_flipped_bit_passes(peer, ip_id):
    data = bytes(range(1, 65))
    reminder = peer.write(qp="none", ip_id=ip_id - 1 if ip_id > 128 else 0)
    received = peer.wire.host.counters()["rx_packets"] + 2
    for _ in range(2):  # the last test may have numbered otherwise
        peer.wire.socket.send(reminder)
    wait_until(lambda: peer.wire.host.counters()["rx_packets"] == received, "both")
    peer.expect_no_flipped_bit_to_pass(peer.write(data, ip_id=ip_id), BTH, reminder)
    for frame in reminder, peer.write(data, offset=64, ip_id=ip_id):
        peer.wire.socket.send(frame)
    assert peer.answer() == (ACKED, PSN)
    assert peer.memory() == bytes(64) + data


@pytest.mark.parametrize("wire", ["udp"], indirect=True)
def test_nor_does_one_over_ipv6(peer):
    frame = peer.over_ipv6(peer.write(bytes(range(64))))
    peer.expect_no_flipped_bit_to_pass(frame, BTH + 20)
    peer.expect_counted(frame, "rx_wrong_address")  # unharmed, it reaches the QP, which is IPv4's
