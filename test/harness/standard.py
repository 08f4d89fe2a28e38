# SPDX-License-Identifier: BSD-3-Clause
"""rdma-core's and perftest's programs, which e2e and interop tests both run."""
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .host import Pair, UroceHost

ITERATIONS = 20
SIZE = 10000  # several packets at any MTU, the last one not full
DATAGRAM_SIZE = 1000

PINGPONGS = ["ibv_rc_pingpong", "ibv_rc_pingpong -e", "ibv_uc_pingpong", "ibv_ud_pingpong",
             "ibv_srq_pingpong -q 4"]
PERFTESTS = [f"ib_{operation}_{kind}" for operation in ("send", "write", "read", "atomic")
             for kind in ("bw", "lat")]
STANDARD_PROGRAMS = PINGPONGS + PERFTESTS


@contextmanager
def moving(hosts: Sequence[UroceHost], size: int) -> Iterator[None]:
    """Each host must send and receive `size` bytes in all."""
    def total(counters: dict[str, int]) -> int:
        return counters["rx_bytes"] + counters["tx_bytes"]

    before = [host.counters() for host in hosts]
    yield
    for host, earlier in zip(hosts, before):
        later = host.counters()
        assert total(later) - total(earlier) >= size, (earlier, later)


def run_standard(pair: Pair, program: str, ipv6: bool = False) -> None:
    """Runs one of STANDARD_PROGRAMS, and checks that its bytes crossed every uroce host's port."""
    gid = "{gid6}" if ipv6 else "{gid}"
    size = 8 if "atomic" in program else DATAGRAM_SIZE if "_ud_" in program else SIZE
    before = {host: host.counters() for host in pair if isinstance(host, UroceHost)}
    common = f"{program} -d {{device}} -p {{port}} -n {ITERATIONS}"
    if size != 8:
        common += f" -s {size}"
    if "pingpong" in program:
        server, client = pair.run(f"{common} -g {gid} -c")
        assert "invalid data" not in server.stdout, server.report()
        result = rf"^{ITERATIONS} iters in "
    else:
        # The long ACK timeout is for the emulated guest.
        _, client = pair.run(f"{common} -x {gid} -F -u 18" + (" --ipv6" if ipv6 else ""))
        result = rf"^ {size} +{ITERATIONS} +\d"
    assert re.search(result, client.stdout, re.MULTILINE), client.report()

    for host, earlier in before.items():
        counters = {name: count - earlier[name] for name, count in host.counters().items()}
        assert counters["rx_bytes"] + counters["tx_bytes"] > ITERATIONS * size, counters
        assert counters["rx_bad_icrc"] == counters["tx_error_naks"] == 0, counters
