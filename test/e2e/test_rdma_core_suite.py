# SPDX-License-Identifier: BSD-3-Clause
"""rdma-core's own tests, beside what Soft-RoCE makes of them."""
from pathlib import Path

import pytest

from harness import Unavailable
from harness.build import SOURCE

SUITE = Path("/usr/share/doc/rdma-core/tests")
INTEROP = SOURCE / "test/interop"
AT_LEAST = 140


def outcomes(table):
    return dict(row.split("\t")[:2] for row in table.splitlines())


def run_suite(host):
    if not (SUITE / "__init__.py").exists():
        raise Unavailable(f"{SUITE} is missing: install python3-pyverbs with its documents")
    run = host.run(INTEROP / "pyverbs-run", "--dev=uroce0", "--gid=1", timeout=600)
    return outcomes(run.stdout)


@pytest.mark.root
@pytest.mark.unsanitized
def test_we_pass_all_that_rxe_passes_and_more(lan):
    rxe = outcomes((INTEROP / "pyverbs-rxe.tsv").read_text())
    ours = run_suite(lan.host(port="udp"))
    passed = {name for name in ours if ours[name] == "ok"}

    assert {name: ours[name] for name in ours if ours[name] not in ("ok", "skip")} == {}
    assert {name for name in rxe if rxe[name] == "ok"} - passed == set()
    assert len(passed) >= AT_LEAST


@pytest.mark.root
@pytest.mark.long
def test_udp_passes_the_same_as_af_packet(lan):
    udp, af_packet = (run_suite(lan.host(port=port)) for port in ("udp", "af_packet"))
    assert udp == af_packet
