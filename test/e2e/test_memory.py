# SPDX-License-Identifier: BSD-3-Clause
"""Registered memory that the program unmaps or protects, or whose pages are slow to come."""
import os
import random

import pytest

from harness import TWO_WORKERS
from harness.in_process import InProcessHost
from harness.process import TIMEOUT

ACCESSES = 6


def roots_daemon(lab):
    return lab.launch(lab.root, ["--socket-mode", "666"], "127.0.0.1", "::1").wait_ready()


@pytest.fixture(params=["own_daemon", pytest.param("roots_daemon", marks=pytest.mark.root),
                        "in_process"])
def host(request, lab):
    """Each reaches an ordinary user's memory in its own way."""
    if request.param == "in_process":
        return InProcessHost(lab, lab.user, "--port loop")
    if request.param == "own_daemon":
        return lab.loop(TWO_WORKERS)
    daemon = roots_daemon(lab)
    daemon.system = lab.user
    return daemon


def test_a_key_reaches_only_the_pages_that_were_registered(host, build):
    host.run(build.program("verbs_memory"), "pinning")


@pytest.mark.root
@pytest.mark.unsanitized
@pytest.mark.parametrize("hooks", ["uv", "vu", "fv", "vf", "nv", "vn"], ids=[
    "ucx_first", "ucx_last", "libfabric_first", "libfabric_last", "native_first", "native_last"])
def test_beside_other_memory_hooks(lan, build, hooks):
    lan.host().run(build.program("verbs_memory"), "pinning", env={"HOOKS": hooks})


@pytest.mark.unsanitized
def test_with_the_allocator_of_the_c_library(loop, build):
    """The cases of free and realloc are skipped under ASan."""
    assert "SKIPPED" not in loop.run(build.program("verbs_memory"), "pinning").stderr


def churn(host, build, seed, seconds):
    print(f"seed {seed}")
    print(host.run(build.program("verbs_memory"), "churn", timeout=seconds + TIMEOUT,
                   env={"SEED": seed, "SECONDS": seconds}).stdout)


def test_memory_that_changes_under_traffic(host, build):
    churn(host, build, seed=1, seconds=1)


@pytest.mark.long
def test_soak(host, build):
    seed = os.environ.get("UROCE_SEED", random.getrandbits(32))
    churn(host, build, seed, int(os.environ.get("UROCE_SOAK_SECONDS", 600)) // 3)


@pytest.mark.root
@pytest.mark.parametrize("in_process", [False, True], ids=["daemon", "in_process"])
def test_a_stuck_page_fault_holds_up_nobody_else(lab, build, in_process):
    host = InProcessHost(lab, lab.root, "--port loop") if in_process else roots_daemon(lab)

    def page_faults():
        counters = host.counters()
        return counters["rx_page_fault"] + counters["tx_page_fault"]

    other = build.program("verbs_api")
    stuck = host.start(build.program("verbs_memory"), "stalled_file")
    for access in range(ACCESSES):
        stuck.wait_for_output(f"^stalled {access}")
        before = page_faults()
        stuck.wait_for(lambda: page_faults() > before, "a retry")
        lab.root.run([build.uroce, "run", "--socket", host.socket, "--", other, "queues"],
                     env=build.environment(other))
        stuck.write("\n")
    stuck.wait()


@pytest.mark.root
def test_status_answers_even_if_a_worker_is_stuck(lab, build):
    host = roots_daemon(lab)
    stuck = host.start(build.program("verbs_memory"), "hidden_file")
    stuck.wait_for_output("^stalled 0")
    assert host.status()
    late = host.start(build.program("verbs_api"), "queues")
    late.wait_for_output("RUN")
    assert host.status() and late.running
    stuck.write("\n")
    stuck.wait()
    late.wait()


@pytest.mark.root
def test_a_link_can_change_while_a_worker_is_stuck(lab, build):
    options = [f"--port=memif:{lab.dir}/link", "--socket-mode=666"]
    host, peer = (lab.launch(system, [*options, f"--ip={ip}/24"], ip, "").wait_ready()
                  for system, ip in ((lab.root, "192.0.2.1"), (lab.namespace(), "192.0.2.2")))
    host.wait_for_link()
    stuck = host.start(build.program("verbs_memory"), "hidden_file")
    stuck.wait_for_output("^stalled 0")
    peer.stop()
    host.wait_for_link(up=False)
    stuck.write("\n")
    stuck.wait()
