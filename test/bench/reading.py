# SPDX-License-Identifier: BSD-3-Clause
"""Reading a large capture: Writes on 64 connections at MTU 1024, with a loss now and then."""
import atexit
import functools
import os
import subprocess
import tempfile
import time
from pathlib import Path

from harness import Lab
from harness.pcaps import pcap_pieces, timed, writes

GIGABYTE = 10**9
CONNECTIONS = 64
ROUND_BYTES = CONNECTIONS * 16 * 1098


@functools.cache
def capture(size: int) -> Path:
    descriptor, name = tempfile.mkstemp(prefix="uroce-bench-", suffix=".pcap")
    atexit.register(os.unlink, name)
    with open(descriptor, "wb") as file:
        file.writelines(pcap_pieces(timed(writes(size // ROUND_BYTES, CONNECTIONS, loss_every=20))))
        file.flush()
        os.fsync(descriptor)
    return Path(name)


def megabytes_a_second(*argv: str) -> float:
    path = capture(GIGABYTE)
    # Whichever goes first must not be the one that pays for the disk.
    subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)
    start = time.monotonic()
    subprocess.run([*argv, path], stdout=subprocess.DEVNULL, check=True, timeout=900)
    return path.stat().st_size / 1e6 / (time.monotonic() - start)


def inspect_mbps(lab: Lab, _seconds: int) -> float:
    return megabytes_a_second(str(lab.build.uroce), "inspect")


def tshark_mbps(_lab: Lab, _seconds: int) -> float:
    return megabytes_a_second("tshark", "-n", "-r")


def peak_mb(lab: Lab, _seconds: int, size: int = GIGABYTE) -> float:
    """A child's peak starts at its parent's size, so the small `time` has to be the parent."""
    result = subprocess.run(["time", "-f", "%M", lab.build.uroce, "inspect", capture(size)],
                            capture_output=True, check=True, timeout=900)
    return int(result.stderr.split()[-1]) * 1024 / 1e6
