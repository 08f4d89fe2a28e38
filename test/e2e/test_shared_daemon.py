# SPDX-License-Identifier: BSD-3-Clause
"""Programs that each say `uroce run --port udp`, or plain `uroce run`, share one daemon."""
import os
import re
import signal
import socket
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import Process, wait_until
from harness.marks import no_system_daemon
from harness.mpi import mpirun_on_two_hosts
from harness.process import is_alive, words

pytestmark = pytest.mark.root

ETH0 = "--port udp:eth0"


class Program(NamedTuple):
    wrapper: Process

    @property
    def daemon(self):
        return int(self.wrapper.wait_for_output(r"\bpid (\d+)")[1])

    @property
    def folder(self):
        return Path(self.wrapper.wait_for_output(r"^socket (.*)$")[1]).parent

    def end(self):
        self.wrapper.close_stdin()
        self.wrapper.wait()


@pytest.fixture
def node(lan):
    return lan.node()[0]


@pytest.fixture
def run(lab, build, node):
    def run(options, *program, system=None, prefix=""):
        return (system or node.unprivileged()).start(
            prefix, build.uroce, "run", *words(options), "--", *program,
            env={**build.environment("sh"), "XDG_RUNTIME_DIR": lab.dir})
    return run


@pytest.fixture
def start(run, build):
    """A program that names its daemon, and asks it again at the end of its input."""
    script = f"echo socket $UROCE_SOCKET; {build.uroce} status && cat && {build.uroce} status"
    return lambda options=ETH0, **where: Program(run(options, "sh", "-c", script, **where))


def parent_of(pid):
    return int(re.search(r"^PPid:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1])


@pytest.mark.parametrize("options", [ETH0, pytest.param("", marks=no_system_daemon)])
def test_it_ends_with_the_last_of_those_that_start_together(start, options):
    programs = [start(options) for _ in range(8)]
    [(daemon, folder)] = {(program.daemon, program.folder) for program in programs}
    for program in programs[:4]:
        program.end()
    for program in programs[4:]:
        program.wrapper.close_stdin()
    for program in programs[4:]:
        program.wrapper.wait()
    assert not is_alive(daemon) and not folder.exists()


@pytest.mark.unsanitized
def test_programs_may_come_just_as_it_ends(node, build):
    script = f"for _ in 1 2 3 4 5; do {build.uroce} run {ETH0} -- ibv_devices; sleep $0; done"
    loops = [node.unprivileged().start("sh -ec", script, pause, env=build.environment("sh"))
             for pause in (0, 0.03, 0.11)]
    assert [loop.wait().stdout.count("uroce0") for loop in loops] == [5] * 3


def test_killed_programs_count_as_ended(start):
    first = start()
    daemon, folder = first.daemon, first.folder
    second, third = start(), start()
    assert second.daemon == third.daemon == daemon
    os.killpg(first.wrapper.pid, signal.SIGKILL)
    first.wrapper.wait(check=False)
    second.end()
    third.wrapper.stop(signal.SIGKILL)
    third.wrapper.close_stdin()  # for the `cat` that has outlived its shell
    wait_until(lambda: not is_alive(daemon) and not folder.exists(), "the daemon to end")


def test_a_dead_daemon_is_reported_and_replaced(start):
    first = start()
    supervisor = parent_of(first.daemon)
    os.kill(first.daemon, signal.SIGKILL)
    first.wrapper.wait_for_output("the daemon died: Killed")
    wait_until(lambda: not is_alive(supervisor), "the supervisor to end")
    second = start()
    assert second.daemon != first.daemon
    second.end()


def test_it_keeps_nothing_of_the_first_program(lab, start):
    """mpirun binds a rank to a core, and a shell waits for the end of a program's pipes."""
    cpus = os.sched_getaffinity(0)
    first = start(f"{ETH0} --log-level debug", prefix=[
        "taskset", "-c", min(cpus), "bash", "-c", '"$@" 7>&1 2>&1 | cat', "bash"])
    assert os.sched_getaffinity(first.daemon) >= cpus
    second = start("--port=udp:eth0 --log-level=debug")
    assert second.daemon == first.daemon
    first.end()
    os.kill(second.daemon, signal.SIGKILL)
    second.wrapper.wait_for_output("the daemon died")


def test_the_log_goes_to_the_oldest_program(start, run):
    options = f"{ETH0} --log-level debug"
    first = start(options)
    assert first.daemon
    assert "opened uroce0" not in run(options, "ibv_devinfo").wait().stderr
    first.wrapper.wait_for_output("ibv_devinfo .* opened uroce0")


def test_closed_streams_do_no_harm(run):
    closing = ["sh", "-c", 'exec "$@" <&- 2>&-', "sh"]
    assert "uroce0" in run(ETH0, "ibv_devices", prefix=closing).wait().stdout


def test_the_default_routes_interface_is_the_same_by_name(node, start):
    node.ip("route add default via 192.0.2.254")
    first = start("--port udp")
    assert first.daemon == start().daemon


def test_a_port_in_a_file_is_the_same_as_in_a_flag(lab, start):
    (lab.dir / "udp.conf").write_text("Port udp:eth0  # the only one\n")
    first = start("--config udp.conf")
    assert first.daemon == start("--config=udp.conf").daemon == start().daemon


def test_each_namespace_and_address_has_its_own(lan, start):
    programs = [start(), start(system=lan.node()[0].unprivileged()),
                start("--port udp:lo --ip 127.0.0.2/8"), start("--port udp:lo --ip 127.0.0.3/8")]
    assert len({program.daemon for program in programs}) == 4


def test_another_claim_to_the_address_is_refused(node, start, run):
    first = start(f"{ETH0} --mtu 1400")
    taken = f"UDP port 4791 of 192.0.2.1 is taken by uroced (process {first.daemon})"
    for options, system, complaint in [
            (ETH0, None, f"with the options `{ETH0} --mtu 1400`: give the same"),
            (f"{ETH0} --mtu 1400 --socket other", None, "give the same"),
            (f"{ETH0} --ip 192.0.2.1/24", None, taken), (f"{ETH0} --socket root", node, taken)]:
        refused = run(options, "echo", "ran", system=system).wait(check=False)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert complaint in refused.stderr and refused.stderr.count("\n") == 1
    first.end()


def test_each_program_hears_why_it_did_not_start(lab, run):
    programs = [run("--port udp:absent0", "true") for _ in range(4)]
    for program in programs:
        assert program.wait(check=False).returncode == 1
        assert re.fullmatch("uroced: .*absent0.*\n", program.stderr)
    assert run(f"{ETH0} --frobnicate", "true").wait(check=False).returncode == 2
    assert not list(lab.dir.glob("uroce/*"))


def test_another_users_socket_of_that_name_is_not_believed(node, start, run):
    first = start()
    assert first.daemon
    name = re.search(r"@(uroce-run\S+)", node.query("cat /proc/net/unix"))[1]
    first.end()
    impostor = node.open_socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    wait_until(lambda: name not in node.query("cat /proc/net/unix"), "the name to be free")
    impostor.bind(f"\0{name}")
    impostor.listen()
    assert "another user holds" in run(ETH0, "true").wait(check=False).stderr


def test_a_folder_that_others_can_write_is_refused(lab, run):
    (lab.dir / "uroce").mkdir()
    (lab.dir / "uroce").chmod(0o777)
    assert f"{lab.dir}/uroce" in run(ETH0, "true").wait(check=False).stderr


@pytest.mark.unsanitized
def test_open_mpi_with_two_ranks_on_each_of_two_hosts(lab, lan, build):
    (here, _), (there, far) = lan.node(), lan.node()
    capture = here.capture("eth0")
    job = mpirun_on_two_hosts(lab, here, there, "--host", f"{here.name}:2,{far.ip}:2",
                              build.uroce, "run", *words(ETH0), "--", build.program("allreduce"))
    assert sorted(job.stdout.splitlines()) == [f"rank {n} of 4: all sums right" for n in range(4)]
    assert sum(map(len, capture.roce_packets())) > 2 << 20
    for node in here, there:
        wait_until(lambda: ":4791" not in node.query("ss -Hlnu"), "the daemon to end")
