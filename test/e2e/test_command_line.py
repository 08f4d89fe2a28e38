# SPDX-License-Identifier: BSD-3-Clause
"""`uroce run`, and what all commands share."""
import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import wait_until
from harness.marks import no_system_daemon
from harness.process import NOBODY, is_alive, words

PRIVATE = "run --port loop --"


@pytest.fixture
def start(lab, build):
    def start(command, *arguments, env=None):
        env = {**build.environment("sh"), "XDG_RUNTIME_DIR": lab.dir, **(env or {})}
        return lab.user.start(build.uroce, *words(command, arguments), env=env)
    return start


@pytest.fixture
def uroce(start):
    return lambda *arguments, **options: start(*arguments, **options).wait(check=False)


def start_private(start, build, script):
    """Returns the wrapper, and the pids of the program and the daemon."""
    wrapper = start(PRIVATE, "sh", "-c", f"{build.uroce} status; echo program $$; {script}")
    program = wrapper.wait_for_output(r"^program (\d+)")[1]
    return wrapper, int(program), int(re.search(r"pid (\d+)", wrapper.stdout)[1])


def test_help_and_version(uroce):
    assert re.fullmatch(r"uroce \d+\.\d+\.\d+\n", uroce("--version").stdout)
    for command in "", "run", "status":
        process = uroce(f"{command} --help")
        assert (process.returncode, process.stderr) == (0, "")
        assert process.stdout.startswith(f"Usage: uroce {command}")


@pytest.mark.parametrize("command, status, complaint", [
    ("frobnicate", 2, "unknown command 'frobnicate'"),
    ("run", 2, "name a program"),
    ("run --port loop ibv_devices", 2, "name a program"),
    ("run --socket -- true", 2, "--socket needs a path"),
    ("run --frobnicate -- true", 2, "uroced: .*--frobnicate"),
    ("run --port af_packet:absent0 -- true", 1, "uroced: .*absent0"),
    ("run --socket absent -- true", 1, "no daemon listens on absent"),
    (f"run --socket {'x' * 200} -- true", 1, "longer than 107 bytes"),
    ("status --socket absent", 1, "no daemon listens on absent"),
    ("status --frobnicate", 2, "unknown option '--frobnicate'"),
    ("status extra", 2, "unexpected argument 'extra'"),
])
def test_a_mistake_gets_one_line(lab, uroce, command, status, complaint):
    process = uroce(command)
    assert (process.returncode, process.stdout) == (status, "")
    assert re.fullmatch(f".*{complaint}.*\n", process.stderr)
    assert not list(lab.dir.glob("uroce-run-*"))


@pytest.mark.parametrize("private", [False, True])
@pytest.mark.parametrize("program, status", [
    ("true", 0), ("sh -c 'exit 42'", 42), ("sh -c 'kill -USR1 $$'", -signal.SIGUSR1),
    ("./absent", 127), ("/etc/passwd", 126),
])
def test_the_exit_status_is_the_programs(lab, uroce, private, program, status):
    run = PRIVATE if private else f"run --socket={lab.loop().socket} --"
    assert uroce(f"{run} {program}").returncode == status


@no_system_daemon
def test_with_no_daemon_plain_runs_meet(lab, start, uroce):
    port = lab.free_port()
    server = start(f"run rping -s -a 127.0.0.1 -p {port} -C 3")
    server.wait_for(lambda: f'"port": {port}' in uroce("status --json").stdout, "a listener")
    client = f"rping -c -a 127.0.0.1 -p {port} -C 3"
    assert "REJECTED" in uroce(f"{PRIVATE} {client}").stderr
    start(f"run -- {client}").wait()
    server.wait()
    wait_until(lambda: not list(lab.dir.glob("uroce/*")), "the folder to go")


@pytest.mark.parametrize("options", [
    "--port loop", "--in-process", pytest.param("", marks=no_system_daemon)])
def test_a_server_that_daemonizes_keeps_its_daemon(lab, build, options):
    """The shell waits for the end of the pipes, so nothing of ours may hold on to them."""
    lab.user.run("mkfifo go")
    server = "read -r _ <go; ibv_devinfo >seen.part; mv seen.part seen"
    lab.user.run("sh -c", '_=$("$@" 2>&1 7>&1)', "sh", build.uroce, "run", *words(options), "--",
                 "sh", "-c", f"setsid -f sh -c '{server}' <&- >/dev/null 2>&1 7>&-",
                 env={**build.environment("sh"), "XDG_RUNTIME_DIR": lab.dir})
    lab.user.run("sh -c 'echo >go'")
    wait_until((lab.dir / "seen").exists, "the server to look")
    assert "PORT_ACTIVE" in (lab.dir / "seen").read_text()
    wait_until(lambda: not [*lab.dir.glob("uroce-run-*"), *lab.dir.glob("uroce/*")],
               "the folder to go")


def test_no_command_waits_for_a_stopped_daemon(loop, start):
    loop.daemon.send_signal(signal.SIGSTOP)
    commands = [start(command, env={"UROCE_SOCKET": loop.socket}) for command in (
        "status", "top", "impair", "capture -w -", "bench", "run true", "doctor")]
    for command in commands:
        assert command.wait(check=False).returncode == 1
        assert f"the daemon on {loop.socket} is stopped" in command.stdout + command.stderr
    assert f"kill -CONT {loop.daemon.pid}" in commands[0].stderr


@pytest.mark.root
@no_system_daemon
def test_another_users_runtime_folder_is_ignored(lab, uroce):
    theirs = lab.dir / "theirs"
    theirs.mkdir(0o700)
    os.chown(theirs, 12345, 12345)
    env = {"XDG_RUNTIME_DIR": theirs}
    assert uroce("run printenv UROCE_SOCKET", env=env).stdout.startswith(f"/tmp/uroce-{NOBODY}/")
    assert "may not enter its folder" in uroce(f"status --socket {theirs}/socket").stderr


def test_options_reach_the_private_daemon(uroce):
    process = uroce("run --port loop --device first --port loop --device second -- ibv_devices")
    assert re.search(r"first.*second", process.stdout, re.DOTALL), process.report()


def test_a_socket_in_use_is_not_taken_over(loop, uroce):
    assert "listens on" in uroce(f"run --port loop --socket {loop.socket} -- true").stderr
    assert loop.status()["pid"] == loop.daemon.pid


def test_a_relative_socket_survives_a_change_of_directory(loop, uroce):
    assert "uroce0" in uroce(f"run --socket {loop.socket.name} -- env -C / ibv_devices").stdout


def test_input_output_and_arguments_are_the_programs(start):
    wrapper = start(PRIVATE, "sh", "-c", 'cat; printf "[%s]" "$@"', "sh", "a b", "", "--help")
    wrapper.write("typed\n")
    wrapper.close_stdin()
    assert wrapper.wait().stdout == "typed\n[a b][][--help]"


def test_a_closed_input_does_no_harm(lab, build):
    script = f"exec {build.uroce} {PRIVATE} ibv_devices <&-"
    assert "uroce0" in lab.user.run("sh -c", script, env=build.environment("sh")).stdout


def test_the_path_to_uroce_may_hold_spaces(lab, build):
    tree = lab.dir / "my tree"
    for folder in "app", "drivers":
        shutil.copytree(build.dir / folder, tree / folder, symlinks=True)
    process = lab.user.run(tree / "app/uroce/uroce", *words(PRIVATE), "sh", "-c",
                           "ibv_devices; ls /dev/infiniband", env=build.environment("sh"))
    assert "uroce0" in process.stdout and "uverbs0" in process.stdout


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "USR2"])
def test_signals_reach_the_program_while_the_daemon_lives_on(lab, start, build, name):
    script = f"trap 'ibv_devices; exit 7' {name}; echo trapping; while sleep 0.01; do :; done"
    wrapper, _, daemon = start_private(start, build, script)
    wrapper.wait_for_output("trapping")
    wrapper.send_signal(signal.Signals[f"SIG{name}"])
    assert wrapper.wait(check=False).returncode == 7
    assert "uroce0" in wrapper.stdout.split("trapping")[1]
    assert not is_alive(daemon) and not list(lab.dir.glob("uroce-run-*"))


def test_nothing_is_left_when_the_wrapper_is_killed(lab, start, build):
    wrapper, program, daemon = start_private(start, build, "exec cat")
    wrapper.stop(signal.SIGKILL)
    wait_until(lambda: not is_alive(program) and not is_alive(daemon), "both to end")
    wait_until(lambda: not list(lab.dir.glob("uroce-run-*")), "the folder to go")


def test_a_daemon_never_runs_under_our_libraries(loop, build):
    script = f"{build.uroce} status --json; echo done; cat"
    wrapper = loop.start("env", build.uroce, *words(PRIVATE), "sh", "-c", script)
    wrapper.wait_for_output("^done")
    daemon = json.loads(wrapper.stdout.removesuffix("done\n"))["pid"]
    assert daemon != loop.daemon.pid
    assert f"{build.dir}/drivers" not in Path(f"/proc/{daemon}/maps").read_text()


def test_the_users_own_preload_is_kept(loop, uroce, build):
    env = {"LD_PRELOAD": "libm.so.6", "LD_LIBRARY_PATH": "/opt/mine"}
    lines = uroce(f"run --socket {loop.socket} -- printenv", *env, env=env).stdout.splitlines()
    assert [line.split(":")[-1] for line in lines] == list(env.values())
    assert all(f"{build.dir}/drivers/verbs" in line for line in lines)
