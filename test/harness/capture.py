# SPDX-License-Identifier: BSD-3-Clause
"""Recording frames. The kernel queues them for us, so none is still on its way when we look."""
import socket
import struct
import subprocess
from pathlib import Path

from .frames import roce_packet

SOL_PACKET, PACKET_STATISTICS, PACKET_AUXDATA = 263, 6, 8
SO_RCVBUFFORCE, SO_TIMESTAMP = 33, 29
TP_STATUS_VLAN_VALID = 0x10
ETH_P_ALL = 3
SNAP_LEN = 1 << 17
PCAP_HEADER = struct.pack("=IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, SNAP_LEN, 1)


class Capture:
    """Every frame that crosses an interface from now on, either way."""

    def __init__(self, raw: socket.socket, interface: str, path: Path) -> None:
        self._socket, self._path = raw, path
        self._records: list[tuple[int, int, bytes]] = []
        raw.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 28)
        raw.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        raw.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
        raw.setblocking(False)
        raw.bind((interface, ETH_P_ALL))

    def _receive(self) -> tuple[int, int, bytes]:
        frame, messages, _, _ = self._socket.recvmsg(SNAP_LEN, 256)
        notes = {(level, kind): data for level, kind, data in messages}
        seconds, microseconds = struct.unpack("ll", notes[socket.SOL_SOCKET, SO_TIMESTAMP])
        status, tci, tpid = struct.unpack("I12xHH", notes[SOL_PACKET, PACKET_AUXDATA])
        if status & TP_STATUS_VLAN_VALID:
            frame = frame[:12] + struct.pack("!HH", tpid, tci) + frame[12:]
        return seconds, microseconds, frame

    def frames(self) -> list[bytes]:
        try:
            while True:
                self._records.append(self._receive())
        except BlockingIOError:
            pass
        _, lost = struct.unpack("II", self._socket.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8))
        assert not lost, f"the capture lost {lost} frames"
        return [frame for _, _, frame in self._records]

    def roce_packets(self) -> list[bytes]:
        """From their IP headers on."""
        return list(filter(None, map(roce_packet, self.frames())))

    def save(self) -> Path:
        """Writes the frames so far as a pcap file."""
        self.frames()
        self._path.write_bytes(PCAP_HEADER + b"".join(
            struct.pack("=4I", *time, len(frame), len(frame)) + frame
            for *time, frame in self._records))
        return self._path

    def fields(self, *names: str, where: str = "udp.dstport == 4791") -> list[tuple[str, ...]]:
        """What tshark reads in these fields of each frame that matches a display filter."""
        # tshark takes some short payloads for malformed RPC.
        argv = ["tshark", "-n", "--disable-protocol", "rpcordma", "-r", str(self.save()),
                "-Y", where, "-T", "fields", *(f"-e{name}" for name in names)]
        result = subprocess.run(argv, capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stderr
        return [tuple(line.split("\t")) for line in result.stdout.splitlines()]
