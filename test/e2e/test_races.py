# SPDX-License-Identifier: BSD-3-Clause
"""Two workers and the control thread under ThreadSanitizer. Any report fails the test."""
import os
import subprocess
from pathlib import Path

import pytest

from harness import TWO_WORKERS, Pair
from harness.build import BUILD_TREE, SOURCE
from harness.mix import mix_command

TREE = Path(os.environ.get("UROCE_THREAD_BUILD", f"{BUILD_TREE}-thread"))
ORDERING = SOURCE / "test/support/dpdk_ordering.h"


@pytest.fixture
def watched_lab(lab, build, monkeypatch):
    """Only its daemons are sanitized."""
    if not (TREE / "build.ninja").exists():
        subprocess.run(["meson", "setup", TREE, SOURCE, "-Db_sanitize=thread", "-Db_lundef=false",
                        "-Doptimization=0", f"-Dc_args=-g1 -Wno-tsan -include {ORDERING}"],
                       check=True)
    subprocess.run(["ninja", "-C", TREE, "app/uroced/uroced"], check=True)
    daemon = lab.dir / "uroced"
    daemon.write_bytes((TREE / "app/uroced/uroced").read_bytes())
    daemon.chmod(0o755)
    monkeypatch.setattr(build, "uroced", daemon)
    # The status reads a stuck worker's figures without waiting for it, on purpose.
    (lab.dir / "races.supp").write_text("race:^worker_inspect$\n")
    options = f"atexit_sleep_ms=0:suppressions={lab.dir}/races.supp"
    monkeypatch.setattr(build, "environment", lambda program: {"TSAN_OPTIONS": options})
    return lab


@pytest.mark.unsanitized
@pytest.mark.parametrize("link", [pytest.param("loop", marks=pytest.mark.long), "memif",
                                  pytest.param("af_packet", marks=pytest.mark.root)])
def test_two_workers_do_not_race(watched_lab, build, link):
    # The sanitizer has too little address space for all that the scribbler may share.
    options = f"{TWO_WORKERS} --client-memory 4G --impair loss=0.5%,mark=1%,opcode=0-0x17"
    pair = getattr(watched_lab, link)(options)
    if link == "loop":
        pair = Pair(pair, pair)
    programs = [
        *pair.start(mix_command(build, "-q 6 -r 10")),
        *pair.start("ibv_srq_pingpong -p {port} -g 1 -q 8 -n 1000 -e"),
        *(pair.client.start(build.program("verbs_api"), group)
          for group in ("memory", "queues", "numbers", "being_killed")),
    ]
    scribbler = pair.server.start(build.program("verbs_api"), "scribbling")
    while True:
        pair.run("rping -s -a {ip} -p {port} -C 10", "rping -c -a {ip} -p {port} -C 10", cm=True)
        pair.server.uroce("impair", options.split()[-1])
        if not any(program.running for program in programs):
            break
    scribbler.close_stdin()
    for program in (*programs, scribbler):
        program.wait()
