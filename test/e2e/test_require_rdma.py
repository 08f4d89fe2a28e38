# SPDX-License-Identifier: BSD-3-Clause
"""`uroce run --require-rdma`."""
import pytest

from harness.marks import no_system_daemon
from harness.process import words

SHARED = pytest.param("", marks=no_system_daemon)


@pytest.fixture
def start(lab, build):
    def start(options, program, *arguments):
        return lab.user.start(build.uroce, "run", "--require-rdma", *words(options), "--",
                              *words(program, arguments),
                              env={**build.environment("sh"), "XDG_RUNTIME_DIR": lab.dir})
    return start


@pytest.fixture
def go_as_far_as(build):
    return lambda step: [build.program("verbs_mistakes"), step]


@pytest.mark.parametrize("options", ["--port loop", "--in-process", SHARED])
def test_one_message_is_enough_even_if_the_program_never_cleans_up(start, go_as_far_as, options):
    assert start(options, go_as_far_as("send")).wait().stderr == ""


@pytest.mark.parametrize("options, step, why", [
    ("--port loop", "nothing", "never asked for an RDMA device"),
    ("--port loop", "list", "listed the devices, but opened none"),
    ("--port loop", "open", "opened the device, but made no QP"),
    ("--in-process", "create", "made QPs, but moved none to RTR"),
    ("--in-process", "connect", "QPs were ready, but none sent"),
])
def test_it_says_how_far_the_program_came(start, go_as_far_as, options, step, why):
    process = start(options, go_as_far_as(step)).wait(check=False)
    assert process.returncode == 1
    assert why in process.stderr and process.stderr.count("\n") == 1


def test_a_static_program_is_named_as_such(start):
    process = start("--port loop", "ldconfig --version").wait(check=False)
    assert process.returncode == 1 and "linked statically" in process.stderr


def test_the_programs_own_failure_keeps_its_status(start):
    assert start("--port loop", "sh -c 'exit 42'").wait(check=False).returncode == 42


def test_the_traffic_of_others_on_the_daemon_does_not_count(loop, start, go_as_far_as):
    options = f"--socket {loop.socket}"
    idle = start(options, "sh -c 'echo started; cat'")
    idle.wait_for_output("started")
    start(options, go_as_far_as("send")).wait()
    idle.close_stdin()
    assert idle.wait(check=False).returncode == 1


def test_the_target_of_writes_has_traffic_too(lab, loop, start):
    port = lab.free_port()
    command = f"ib_write_bw -x 1 -F -n 5 -p {port}"
    server = start(f"--socket {loop.socket}", command)
    loop.wait_for_listener(server, port)
    loop.run(command, "127.0.0.1")
    server.wait()


@pytest.mark.parametrize("inner", ["", "--require-rdma", "--port loop"])
def test_a_run_inside_it_counts(build, start, go_as_far_as, inner):
    start("--port loop", [build.uroce, "run", *words(inner), "--", *go_as_far_as("send")]).wait()
