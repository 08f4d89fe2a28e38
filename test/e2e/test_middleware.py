# SPDX-License-Identifier: BSD-3-Clause
"""UCX, libfabric and fio between network namespaces, under `uroce run --port udp:eth0`.

Each of them can fall back on TCP or shared memory without a word, so every test also reads our
counters.
"""
import re

import pytest

from harness import Pair, SharedHost
from harness.ports import segment_trains
from harness.standard import moving

pytestmark = [pytest.mark.root, pytest.mark.unsanitized]

UCX = {"UCX_TLS": "rc_verbs,ud_verbs", "UCX_RNDV_THRESH": "16k", "UCX_RNDV_SCHEME": "get_zcopy"}
# Built with MPI, it takes itself for a rank unless its input is a terminal.
PERFTEST = "sh -c 'exec ucx_perftest $* </dev/ptmx' sh"
ITERATIONS = 20
LARGE = 1 << 20
ROCE_PORT, READ = (4791).to_bytes(2, "big"), 0x0c


@pytest.fixture(scope="module")
def network(module_lab):
    return module_lab.lan(port="udp")


@pytest.fixture(scope="module")
def two(network):
    pair = Pair(*network.hosts(2, kind=SharedHost))
    segment_trains(pair)
    return pair


def run_ucx(two, test, size):
    with moving(two, ITERATIONS * size):
        ends = two.run(f"{PERFTEST} -p {{port}}",
                       f"{PERFTEST} {{ip}} -p {{port}} -t {test} -s {size} -n {ITERATIONS} -w 2",
                       env=UCX)
    assert re.search(rf"^Final: +{ITERATIONS} ", ends[1].stdout, re.MULTILINE), ends[1].report()
    for end in ends:
        assert not re.search(r"UCX +(WARN|ERROR)", end.stdout + end.stderr), end.report()


@pytest.mark.parametrize("test, size", [
    ("tag_lat", 8), ("tag_bw", LARGE), ("ucp_put_bw", 65536), ("ucp_get", 65536),
    ("ucp_add", 8), ("ucp_fadd", 8), ("ucp_swap", 8), ("ucp_cswap", 8),
])
def test_ucx(two, test, size):
    run_ucx(two, test, size)


@pytest.mark.parametrize("size, rendezvous", [(1024, False), (LARGE, True)])
def test_ucx_active_messages(network, two, size, rendezvous):
    """Eager payloads go in SENDs. In a rendezvous the receiver READs them."""
    capture = network.capture(two.server)
    run_ucx(two, "ucp_am_bw", size)
    reads = [frame for frame in capture.frames() if frame[36:38] == ROCE_PORT and frame[42] == READ]
    assert len(reads) >= ITERATIONS if rendezvous else not reads


@pytest.mark.parametrize("endpoint, provider, size", [
    ("msg", "verbs", 65536), ("rdm", "verbs;ofi_rxm", 65536), ("rdm", "verbs", LARGE),
    ("dgram", "verbs", 512),
])
def test_libfabric(two, endpoint, provider, size):
    command = f"fi_pingpong -p '{provider}' -e {endpoint} -S {size} -I 10 -c"
    with moving(two, 2 * 10 * size):
        _, client = two.run(f"{command} -B {{port}}", f"{command} -P {{port}} {{ip}}")
    assert re.search(r"^\S+ +10 +=10 ", client.stdout, re.MULTILINE), client.report()


@pytest.mark.parametrize("verb", ["write", "read", "send"])
def test_fio(two, verb):
    """fio does not retry after an RNR NAK, so its server posts a receive for every block."""
    command = "fio --name=job --ioengine=rdma --port={port} --bs=64k --size=4m"
    with moving(two, 4 << 20):
        _, client = two.run(f"{command} --rw=read --iodepth=64",
                            f"{command} --rw=write --hostname={{ip}} --verb={verb}", cm=True)
    assert "err= 0" in client.stdout and "io=4096KiB" in client.stdout, client.report()
