# SPDX-License-Identifier: BSD-3-Clause
"""The daemon as a service: its unit, its start, its socket and its end."""
import configparser
import errno
import signal
import socket
import struct
from pathlib import Path

import pytest

from harness import Pair, System, cm
from harness.ports import launch_on, pingpong, refusal
from harness.process import NOBODY, TIMEOUT, words

SERVICE_ID = 65533  # stands for the user and the group uroce
OTHER_VERSION = 9999


@pytest.fixture
def unit(build):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(build.dir / "config/uroced.service")
    return parser["Service"]


@pytest.fixture
def unix_socket(lab):
    def unix_socket(kind, name=None):
        made = lab.cleanup.enter_context(socket.socket(socket.AF_UNIX, kind))
        made.settimeout(TIMEOUT)
        if name:
            made.bind(str(lab.dir / name))
            (lab.dir / name).chmod(0o666)
        return made
    return unix_socket


def start_daemon(lab, system, *flags, env=None):
    return system.start(lab.build.uroced, "--config=/dev/null", *flags,
                        env=lab.build.environment(lab.build.uroced) | (env or {}))


@pytest.mark.unsanitized
def test_systemd_finds_no_fault_with_the_unit(lab, build, unit):
    text = (build.dir / "config/uroced.service").read_text()
    (lab.dir / "uroced.service").write_text(text.replace(unit["ExecStart"], str(build.uroced)))
    verdict = lab.root.run("systemd-analyze verify --man=no --recursive-errors=no ./uroced.service")
    assert "uroced" not in verdict.stdout + verdict.stderr


@pytest.mark.root
@pytest.mark.parametrize("kind", ["udp", "af_packet"])
def test_the_units_rights_are_enough_to_serve_its_group(lab, lan, build, unit, unix_socket, kind):
    node, address = lan.node()
    node.run("sh -ec", f"""mount -t tmpfs -o mode=755 run /run
        install -d -o {SERVICE_ID} -g {SERVICE_ID} /run/{unit["RuntimeDirectory"]}""")

    def as_user(*options):
        system = System(lab, node.name)
        system.prefix = [*node.prefix, "setpriv", "--pdeathsig=KILL", *options]
        return system

    def only(key):
        return "-all," + unit[key].lower().replace("cap_", "+").replace(" ", ",")

    service = as_user(f"--reuid={SERVICE_ID}", f"--regid={SERVICE_ID}", "--clear-groups",
                      "--no-new-privs", f"--bounding-set={only('CapabilityBoundingSet')}",
                      f"--inh-caps={only('AmbientCapabilities')}",
                      f"--ambient-caps={only('AmbientCapabilities')}")
    manager = unix_socket(socket.SOCK_DGRAM, "notify")
    variable, path = unit["Environment"].split("=")
    daemon = start_daemon(lab, service, f"--port={kind}:eth0", "--port=memif:/run/uroce/link",
                          "--host-if=tap0", "--ip=198.51.100.1/24",
                          env={variable: path, "NOTIFY_SOCKET": lab.dir / "notify"})
    assert b"READY=1" in manager.recv(4096).splitlines()
    assert "CapEff:\t0000000000003000" in Path(f"/proc/{daemon.pid}/status").read_text()

    env = build.environment("sh")
    outsider = node.unprivileged().run(build.uroce, "status", env=env, check=False)
    assert "Permission denied" in outsider.stderr

    member = as_user(f"--reuid={NOBODY}", f"--regid={NOBODY}", f"--groups={SERVICE_ID}")
    peer, port = lan.host(port=kind), lab.free_port()
    command = words(f"ibv_rc_pingpong -d uroce0 -g 1 -c -n 20 -s 5000 -p {port}")
    server = member.start(build.uroce, "run", "--", *command, env=env)
    peer.wait_for_listener(server, port)
    assert "proc_mem" in member.run(build.uroce, "status", "--json", env=env).stdout
    peer.run(command, address.ip)
    assert "invalid data" not in server.wait().stdout

    assert daemon.stop().returncode == 0
    assert manager.recv(4096) == b"STOPPING=1"
    assert "uroced.sock" not in node.query("ls -A /run/uroce")


def test_a_private_daemon_does_not_speak_for_the_program(lab, build, unix_socket):
    manager = unix_socket(socket.SOCK_DGRAM, "notify")
    lab.user.run(build.uroce, *words("run --port loop -- printenv NOTIFY_SOCKET"),
                 env=build.environment("sh") | {"NOTIFY_SOCKET": lab.dir / "notify"})
    manager.setblocking(False)
    with pytest.raises(BlockingIOError):
        manager.recv(4096)


def test_the_journal_gets_priorities_and_others_get_words(lab, build):
    def start(stream, *flags):
        return lab.user.start("sh -c", f'JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/{stream}) '
                              'exec "$@"', "sh", build.uroced, "--config=/dev/null", *flags,
                              env=build.environment("sh"))

    # The variable is inherited, so it counts only if it names standard error.
    for stream, debug, error in (2, "<7>", "<3>"), (1, "uroced: debug: ", "uroced: "):
        path = lab.dir / f"{stream}.sock"
        daemon = start(stream, "--socket", path, "--log-level=DEBUG")
        daemon.wait_for(path.exists, "the socket")
        lab.user.run(build.uroce, "run", "--socket", path, "--", "ibv_devinfo",
                     env=build.environment("sh"))
        daemon.wait_for_output(f"^{debug}ibv_devinfo .* opened uroce0")
        assert start(stream, "--mtu=\n").wait(check=False).stderr.startswith(f"{error}--mtu takes")


def test_the_socket_can_be_reached_whatever_the_umask(lab, build):
    path = lab.dir / "new/uroced.sock"
    daemon = lab.user.start("sh -c", 'umask 077; exec "$@"', "sh", build.uroced, "--socket", path,
                            "--config=/dev/null", env=build.environment("sh"))
    daemon.wait_for(path.exists, "the socket")
    assert [each.stat().st_mode & 0o777 for each in (path.parent, path)] == [0o755, 0o660]


@pytest.mark.root
def test_sigterm_tells_peers_and_leaves_the_interfaces_as_they_were(lab, lan, build):
    def interfaces():
        return node.query("sh -ec", "ip -details address; ip maddress; ip route; ip -6 route; "
                          "tc qdisc; ethtool -k eth0; ss -Han --udp --packet")

    node, address = lan.node()
    before = interfaces()
    host = launch_on(lab, node, "--port af_packet:eth0 --port memif:link --host-if tap0 "
                     "--ip 198.51.100.1/24", address.ip)
    host.start(build.program("group_member"), 1, "::ffff:239.1.2.3").wait_for_output("joined")
    _, remote = cm.start_peers(Pair(host, lan.host()), build, "hold", "stay")
    remote.wait_for_output("connected")
    assert "tap0" in interfaces() and "239.1.2.3" in interfaces()

    host.stop()
    remote.wait()  # which ends well only on RDMA_CM_EVENT_DISCONNECTED
    assert interfaces() == before
    assert not list(lab.dir.glob(f"{host.socket.name}*"))


def test_a_second_daemon_is_refused_even_if_the_lock_has_gone(lab, loop):
    for _ in range(2):
        line = refusal(lab, lab.user, f"--socket {loop.socket}")
        assert f"another daemon (pid {loop.daemon.pid}) is using {loop.socket}" in line
        Path(f"{loop.socket}.lock").unlink(missing_ok=True)
    pingpong(loop, loop)


def test_what_is_not_ours_is_left_alone(lab, unix_socket):
    unix_socket(socket.SOCK_STREAM, "theirs").listen()
    (lab.dir / "file").touch()
    (lab.dir / "file").chmod(0o666)
    assert "another program is using theirs" in refusal(lab, lab.user, "--socket theirs")
    assert "file exists and is not a socket" in refusal(lab, lab.user, "--socket file")
    assert (lab.dir / "theirs").is_socket() and (lab.dir / "file").is_file()


def test_a_stale_socket_is_explained_and_replaced(lab, loop):
    loop.kill()
    assert loop.socket.is_socket()
    assert "no daemon listens" in loop.uroce("status", check=False).stderr
    daemon = start_daemon(lab, lab.user, "--socket", loop.socket)
    daemon.wait_for(lambda: loop.uroce("status", check=False).returncode == 0, "an answer")
    assert "uroce0" in loop.run("ibv_devices").stdout
    assert daemon.stop(signal.SIGINT).returncode == 0


def test_a_client_of_another_version_is_told_so(loop, unix_socket):
    client = unix_socket(socket.SOCK_SEQPACKET)
    client.connect(str(loop.socket))
    for size in 4, 10000:
        client.send(struct.pack("I", OTHER_VERSION).ljust(size, b"\0"))
        reply = client.recv(4096)
        assert struct.unpack_from("4xi", reply) == (errno.EPROTO,)
        assert b"use the libraries that came with it" in reply


@pytest.mark.parametrize("command", ["status --socket other", "run --socket other -- true"])
def test_a_daemon_of_another_version_is_named_as_the_cause(lab, build, unix_socket, command):
    daemon = unix_socket(socket.SOCK_SEQPACKET, "other")
    daemon.listen()
    client = lab.user.start(build.uroce, *words(command), env=build.environment(build.uroce))
    with daemon.accept()[0] as connection:
        connection.recv(4096)
        connection.send(struct.pack("Ii", OTHER_VERSION, errno.EPROTO))
    assert client.wait(check=False).returncode == 1
    assert "the daemon on other is of another version" in client.stderr
