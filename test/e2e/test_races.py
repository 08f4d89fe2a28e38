# SPDX-License-Identifier: BSD-3-Clause
"""Two workers and the control thread under ThreadSanitizer. Any report fails the test."""
import os
import shutil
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
                        "-Doptimization=1", f"-Dc_args=-Wno-tsan -include {ORDERING}"], check=True)
    subprocess.run(["ninja", "-C", TREE, "app/uroced/uroced"], check=True)
    daemon = lab.dir / "uroced"
    daemon.write_bytes((TREE / "app/uroced/uroced").read_bytes())
    daemon.chmod(0o755)
    monkeypatch.setattr(build, "uroced", daemon)
    suppressions = shutil.copy(SOURCE / "test/harness/races.supp", lab.dir)
    monkeypatch.setattr(build, "environment",
                        lambda program: {"TSAN_OPTIONS": f"suppressions={suppressions}"})
    return lab


@pytest.mark.long
@pytest.mark.unsanitized
@pytest.mark.parametrize("link", ["loop", "memif"])
def test_two_workers_do_not_race(watched_lab, build, link):
    # The sanitizer has too little address space for all that the scribbler may share.
    options = f"{TWO_WORKERS} --client-memory 4G --impair loss=0.5%,mark=1%,opcode=0-0x17"
    pair = watched_lab.memif(options) if link == "memif" else Pair(*[watched_lab.loop(options)] * 2)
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
    # The sanitizer can deadlock in its own code when a clean stop cancels EAL's thread.
    for host in set(pair):
        host.kill()
