# SPDX-License-Identifier: BSD-3-Clause
"""Programs that change while they run, and the ends of objects, wherever the engine is."""
import pytest

from harness.in_process import InProcessHost, lan_host, memif_end
from harness.process import System

ROOTS_DAEMON = pytest.param("roots_daemon", marks=pytest.mark.root)


def roots_daemon(lab):
    return lab.launch(lab.root, ["--socket-mode=666"], "127.0.0.1", "::1").wait_ready()


@pytest.fixture(scope="module", params=["own_daemon", ROOTS_DAEMON, "in_process"])
def host(request, module_lab):
    """Runs programs as an ordinary user."""
    if request.param == "in_process":
        return InProcessHost(module_lab, module_lab.user, "--port loop")
    if request.param == "own_daemon":
        return module_lab.loop()
    host = roots_daemon(module_lab)
    host.system = System(module_lab, "other")
    return host


def test_events(host, build):
    host.run(build.program("verbs_api"), "events")


def test_each_rdma_cm_event_is_an_edge(host, build):
    host.run(build.program("cm_cases"), "edges", host.ip)


def no_leak_check(build):
    """LeakSanitizer traces the process, which must be dumpable and have its first thread."""
    return build.environment("a program that can't be traced")


@pytest.mark.parametrize("steps", [
    "undumpable open transfer",
    "open transfer undumpable transfer",
    "end_thread open transfer end_thread transfer",
    "open transfer end_thread transfer rdma_cm open transfer",
    "undumpable end_thread open transfer",
    "open rdma_cm fork open rdma_cm transfer fork open transfer",
    "open undumpable fork open transfer",
    "close_streams open rdma_cm transfer",
    "close_streams rdma_cm open transfer",
])
def test_a_program_changes(host, build, steps):
    host.run(build.program("verbs_changes"), *steps.split(), env=no_leak_check(build))


@pytest.mark.parametrize("end", ["parent_exits", "parent_dies"])
def test_a_child_opens_the_device_when_its_parent_has_gone(host, build, end):
    steps = f"open {end} open transfer {end} open transfer done".split()
    program = host.run("sh -c", '"$@" | cat', "sh", build.program("verbs_changes"), *steps)
    assert program.stdout == "done\n", program.report()


@pytest.mark.parametrize("port", ["memif", pytest.param("af_packet", marks=pytest.mark.root)])
def test_a_child_does_not_hold_its_dead_parents_port(lab, build, port):
    host = memif_end(lab) if port == "memif" else lan_host(lab.lan())
    steps = "open parent_dies open parent_dies open transfer done".split()
    program = host.run("sh -c", '"$@" | cat', "sh", build.program("verbs_changes"), *steps)
    assert program.stdout == "done\n", program.report()


@pytest.mark.root
@pytest.mark.parametrize("engine", ["roots_daemon", "--port=loop", "--in-process"])
@pytest.mark.parametrize("steps", [
    "drop_root open transfer rdma_cm",
    "open drop_root transfer rdma_cm open transfer fork open transfer",
])
def test_a_program_drops_root(lab, build, engine, steps):
    option = f"--socket={roots_daemon(lab).socket}" if engine == "roots_daemon" else engine
    lab.root.run(build.uroce, "run", option, "--", build.program("verbs_changes"), *steps.split(),
                 env=no_leak_check(build))
    assert not list(lab.dir.glob("uroce-run-*"))


@pytest.mark.parametrize("engine", ["--port=loop", "--in-process"])
def test_uroce_run_starts_with_its_streams_closed(lab, build, engine):
    lab.user.run("sh -c", '"$@" <&- >&- 2>&-', "sh", build.uroce, "run", engine, "--",
                 build.program("verbs_changes"), "open", "done", "transfer", "rdma_cm",
                 env=no_leak_check(build))
