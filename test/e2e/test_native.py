# SPDX-License-Identifier: BSD-3-Clause
"""The native API and active messages. The cases themselves are in programs/native."""
import re
import subprocess
from pathlib import Path

import pytest

from harness.build import SOURCE
from harness.in_process import memif_pair

CASES = {path.stem: re.findall(r"^static void test_(\w+)\(", path.read_text(), re.MULTILINE)
         for path in (Path(__file__).parent / "programs/native").glob("*.c")}
MIB, PACKET = 2**20, 4096


@pytest.fixture(scope="module")
def hosts(module_lab):
    return module_lab.memif()


def start(lab, hosts, case):
    server, client = hosts
    return client.start(lab.build.program("native_api"), server.socket, client.socket, server.ip,
                        lab.free_port(), case)


def finish(program):
    assert "[  PASSED  ] 1 test" in program.wait().stderr


@pytest.mark.parametrize("case", CASES["core"])
def test_api(module_lab, hosts, case):
    finish(start(module_lab, hosts, f"test_{case}"))


@pytest.mark.parametrize("case", CASES["am_messages"] + CASES["am_errors"])
def test_active_messages(module_lab, hosts, case):
    """None of them may meet a receiver that is not ready."""
    def rnr_naks():
        return [host.counters()["tx_rnr_naks"] for host in hosts]

    before = rnr_naks()
    finish(start(module_lab, hosts, f"test_{case}"))
    assert rnr_naks() == before


def test_the_death_of_a_daemon_ends_transfers_at_both_ends(lab, memif):
    program = start(lab, memif, "driven_death_of_the_servers_daemon")
    program.wait_for_output("^offered")
    memif.server.kill()
    program.write("\n")
    finish(program)


def test_mapped_memory_reaches_the_port_without_a_copy(module_lab, hosts):
    program = start(module_lab, hosts, "driven_write_of_mapped_memory")
    counts = []
    for step in "connected", "written":
        program.wait_for_output(f"^{step}")
        counts.append(hosts.client.counters())
        program.write("\n")
    finish(program)
    spent = {name: counts[1][name] - counts[0][name] for name in counts[0]}
    assert spent["tx_referenced_bytes"] == MIB
    # A packet that is sent again is a copy, and a busy machine brings a probe now and then.
    assert spent["tx_copied_bytes"] == (spent["tx_packets"] - MIB // PACKET) * PACKET
    assert spent["tx_copied_bytes"] <= (spent["retransmits"] + spent["probes"]) * PACKET


def test_both_protocols_with_the_engine_in_the_program(lab):
    """The benchmark checks every byte of its first and last messages."""
    server = [lab.build.program("am_bench"), "{port}"]
    _, client = memif_pair(lab).run(server, [*server, "{ip}", 1, 8, MIB], cm=True)
    assert {f"{protocol} {size}" for protocol in ("eager", "rendezvous") for size in (8, MIB)} <= {
        " ".join(line.split()[:2]) for line in client.stdout.splitlines()}


def test_the_library_exports_what_the_headers_declare_with_a_version(build):
    text = "".join((SOURCE / "lib" / name).read_text()
                   for name in ("api/uroce/uroce.h", "am/uroce/am.h"))
    declared = re.findall(r"^(?!typedef)\w.*?\b(uroce_\w+)\(", text, re.MULTILINE)
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", build.dir / "lib/liburoce.so"],
                                      text=True)
    assert set(re.findall(r" [^A] (\S+)", symbols)) == {f"{name}@@UROCE_1" for name in declared}
