# SPDX-License-Identifier: BSD-3-Clause
"""Memory goes only to a daemon or a memif peer that is trusted, and text steers no terminal."""
import os
from pathlib import Path

import pytest

from harness.process import NOBODY, System

STRANGER = 54321

# Listens where it is told to, and prints how many bytes each caller sent.
LISTENER = """
import os, socket, sys
os.umask(0)
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
    listener.bind(sys.argv[1])
    listener.listen()
    print("listening", flush=True)
    while True:
        with listener.accept()[0] as caller:
            print("got", len(caller.recv(4096)), flush=True)
"""

HOLD_DEVICE = """
import ctypes, os, sys
assert ctypes.CDLL("libibverbs.so.1").ibv_get_device_list(None)
print(os.environ["UROCE_SOCKET"], flush=True)
sys.stdin.read()
"""

CALLER = """
import socket, sys
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as caller:
    caller.connect(sys.argv[1])
    print("got", len(caller.recv(4096)))
"""


@pytest.fixture
def stranger(lab):
    system = System(lab, "stranger", privileged=True)
    system.prefix += [f"--reuid={STRANGER}", f"--regid={STRANGER}", "--clear-groups"]
    return system


def listen(system, path):
    listener = system.start("python3 -c", LISTENER, path)
    listener.wait_for_output("listening")
    return listener


def family(pid):
    yield pid
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        yield from family(child)


def refusal(lab, *options, env=None):
    daemon = lab.user.run(lab.build.uroced, "--config=/dev/null", *options, env=env, check=False)
    assert daemon.returncode == 1 and daemon.stderr.count("\n") == 1, daemon.report()
    return daemon.stderr


@pytest.mark.root
@pytest.mark.parametrize("user", ["user", "root"])
def test_a_strangers_socket_is_sent_nothing(lab, build, stranger, user):
    path = lab.dir / "strange.sock"
    listener, system = listen(stranger, path), getattr(lab, user)
    elsewhere = ["env", f"UROCE_SOCKET={path}"]

    assert "not permitted" in system.run(
        build.uroce, "run", "--port=loop", "--", *elsewhere, "ibv_devices",
        env=build.environment("env"), check=False).stderr
    assert "UROCE_TRUSTED_UID" in system.run(
        build.uroce, "run", "--socket", path, "--", "true", check=False).stderr
    assert system.run([*elsewhere, build.dir / "app/examples/write_server", "7471"],
                      check=False).returncode == 1
    listener.wait_for(lambda: listener.stdout.count("got") == 3, "three callers")
    assert listener.stdout == "listening\n" + "got 0\n" * 3


@pytest.mark.root
def test_another_users_daemon_can_be_asked_and_can_be_trusted_by_choice(lab, loop, build):
    loop.system = lab.root
    assert loop.status()["devices"]
    assert loop.run("true", check=False).returncode == 1
    loop.run(build.program("verbs_changes"), "open", "transfer", env={"UROCE_TRUSTED_UID": NOBODY})


@pytest.mark.root
@pytest.mark.parametrize("engine", ["--port=loop", "--in-process"])
def test_nobody_else_learns_the_way_to_roots_private_daemon(lab, build, engine):
    program = lab.root.start(build.uroce, "run", engine, "--", "python3", "-c", HOLD_DEVICE,
                             env=build.environment("python3"))
    folder = Path(program.wait_for_output("^/.*sock$")[0]).parent
    public = lab.user.run("ls -R", check=False).stdout + Path("/proc/net/unix").read_text()
    public += "".join(Path(f"/proc/{pid}/cmdline").read_text() for pid in family(program.pid))
    assert folder.parent.name in public and folder.name not in public

    (lab.dir / "outside").mkdir()
    (lab.dir / "outside/file").touch()
    lab.user.run("ln -s", lab.dir / "outside", folder)
    program.close_stdin()
    program.wait()
    assert not folder.parent.exists() and (lab.dir / "outside/file").exists()


@pytest.mark.parametrize("fault", [pytest.param("owner", marks=pytest.mark.root), "mode", "link"])
def test_an_unsafe_default_folder_is_not_used(lab, build, fault):
    folder, env = lab.dir / "uroce", {"XDG_RUNTIME_DIR": lab.dir}
    real = lab.dir / "real" if fault == "link" else folder
    lab.user.run("mkdir -m", "775" if fault == "mode" else "755", real)
    listener = listen(lab.user, real / "uroced.sock")
    if fault == "link":
        lab.user.run("ln -s", real, folder)
    if fault == "owner":
        os.chown(folder, STRANGER, STRANGER)

    assert f"{folder} is not a folder that only this user can write" in refusal(lab, env=env)
    # A namespace keeps the command away from a daemon that this machine may have.
    isolated = "unshare --map-user=1 --keep-caps --mount sh -c".split()
    status = lab.user.run(isolated, 'mount -t tmpfs none /run && "$@"', "sh", build.uroce, "status",
                          env=env, check=False)
    assert "no daemon listens on /run/uroce/uroced.sock" in status.stderr
    assert listener.stdout == "listening\n"


@pytest.mark.root
@pytest.mark.parametrize("fault, cause", [
    ("lock", "link.lock belongs to another user"), ("folder", "others can replace"),
    ("mode", "others can replace")])
def test_a_memif_link_needs_files_of_its_own(lab, fault, cause):
    folder = lab.dir / "links"
    folder.mkdir()
    folder.chmod(0o777 if fault == "mode" else 0o1777)
    (folder / "link.lock").touch()
    (folder / "link.lock").chmod(0o666)
    if fault != "mode":
        os.chown(folder if fault == "folder" else folder / "link.lock", STRANGER, STRANGER)
    assert cause in refusal(lab, f"--port=memif:{folder}/link", "--ip=192.0.2.1/24",
                            "--socket", lab.dir / "a.sock")


@pytest.mark.root
def test_a_memif_link_is_not_offered_to_a_stranger(lab, stranger):
    link = lab.dir / "link"
    options = [f"--port=memif:{link}", "--ip=192.0.2.1/24"]
    host = lab.launch(lab.user, options, "192.0.2.1", "::1").wait_ready()
    link.chmod(0o666)
    assert stranger.run("python3 -c", CALLER, link).stdout == "got 0\n"

    link.unlink()
    listener = listen(stranger, link)
    assert "another user" in refusal(lab, *options, "--socket", lab.dir / "b.sock")
    assert listener.wait_for_output(r"got (\d+)")[1] == "0"
    assert not host.device()["link_up"]


@pytest.mark.parametrize("command", [
    "{uroced} --config=/dev/null --port {text}", "{uroce} {text}", "{uroce} replay {text}",
    "{uroce} doctor --socket absent --port {text}"])
def test_no_control_character_passes_through_a_message(lab, build, command):
    # ESC, DEL, CSI in UTF-8, CSI as one byte, and CSI in a sequence that is too long for it.
    # The bytes of the last two characters lie in C1's range too, and must stay.
    text = os.fsdecode(b"a\x1b\x7fb\xc2\x9bc\x9bd\xe0\x82\x9be") + "\u00df\u20ac"
    process = lab.user.run([word.format(uroce=build.uroce, uroced=build.uroced, text=text)
                            for word in command.split()], check=False)
    assert "a??b??c?d\ufffd??e\u00df\u20ac" in process.stdout + process.stderr
