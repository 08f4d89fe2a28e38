# SPDX-License-Identifier: BSD-3-Clause
"""uroced.conf, the flags that override it, and `uroced --check`."""
import re
import shutil
import subprocess
from pathlib import Path
from urllib.request import urlopen

import pytest

from harness import wait_until
from harness.build import SOURCE
from harness.process import words

SHIPPED = (SOURCE / "config/uroced.conf").read_text()
SAMPLE = """\
port = memif:link
  ip = 192.0.2.1/24
  ip = 2001:db8::1/64
  mtu = 1500
  impair = "loss=1%; mark=2%"
busy-poll = yes
congestion = none
eal = --no-huge
client-memory = 64M
"""
TWO_PORTS = "port = loop\nmtu = 1500\nport = loop\nmtu = 4200\n"


@pytest.fixture
def write(lab):
    def write(content):
        path = lab.dir / "my.conf"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(0o644)
    return write


@pytest.fixture
def uroced(lab, build):
    return lambda flags: lab.user.run(build.uroced, *words(flags), check=False,
                                      env=build.environment(build.uroced))


@pytest.fixture
def settings(write, uroced):
    """What --check prints for a file and flags, without its heading."""
    def settings(content, flags=""):
        write(content)
        process = uroced(f"--check --config my.conf {flags}")
        assert process.returncode == 0, process.report()
        return process.stdout.split("\n", 1)[1]
    return settings


def complaint(process):
    assert (process.returncode, process.stdout) == (2, ""), process.report()
    [line] = process.stderr.splitlines()
    return line.removeprefix("uroced: ")


def test_the_shipped_file_and_the_manual_cover_every_option(uroced, settings):
    flags_and_keys, flags_only = (set(re.findall(r"(?m)^  --([a-z-]+)", part)) for part in
                                  uroced("--help").stdout.split("On the command line only"))
    assert settings(SHIPPED) == ""
    in_use = settings(re.sub(r"(?m)^#(?=[a-z])", "", SHIPPED))
    assert set(re.findall(r"(?m)^ *(\S+) =", in_use)) == flags_and_keys

    def entries(page, prefix):
        return set(re.findall(rf"(?m)^\*{prefix}([a-z-]+)\*(?: =| _|$)",
                              (SOURCE / "doc/man" / page).read_text()))

    assert entries("uroced.conf.5.scd", "") == flags_and_keys
    assert entries("uroced.8.scd", "--") == flags_only


def test_the_file_reads_the_same_however_it_is_typed(settings):
    for variant in (SAMPLE, SAMPLE.rstrip(), "\ufeff" + SAMPLE,
                    SAMPLE.replace("\n", "\r\n"), SAMPLE.replace("\n", "\r"),
                    SAMPLE.replace("\n", " \t# why\n\n; and more\n"),
                    SAMPLE.replace("\n", " ; why\n"), SAMPLE.replace("\n", "; why\n"),
                    SAMPLE.replace(" = ", ": "), SAMPLE.replace(" = ", ":"),
                    SAMPLE.replace(" = ", " : "),
                    SAMPLE.replace(" = ", "="), SAMPLE.replace(" = ", "\t=\t"),
                    SAMPLE.replace(" = ", "\t"), SAMPLE.replace("poll = yes", "poll"),
                    SAMPLE.replace(" = ", "\u00a0=\u00a0").replace("\n", "\u00a0\n"),
                    re.sub('= "?([^"\n]*)"?', r"= '\1'", SAMPLE),
                    re.sub(r"(?m)^ *\S+", lambda key: key[0].upper().replace("-", "_"), SAMPLE)):
        assert settings(variant) == SAMPLE, variant


def test_the_daemon_does_as_the_file_says(lab, write):
    write("PORT = LOOP\r\nDevice = 'First' # kept as typed\r\nMTU = 1500\r\nIMPAIR = LOSS=0%\r\n"
          "port = loop\r\nip = 192.0.2.7/24\r\nCongestion = NONE\r\nclient_memory = 64m\r\n"
          "socket = unused.sock\r\nsocket-mode = 600\r\n")
    host = lab.loop("--config my.conf")
    first, second = host.status()["devices"]
    assert (first["name"], first["impairment"], second["name"]) == ("First", "LOSS=0%", "uroce1")
    assert re.findall(r"active_mtu:\s+(\d+)", host.run("ibv_devinfo").stdout) == ["1024", "4096"]
    assert second["gids"][1]["address"].endswith("192.0.2.7")
    assert host.socket.stat().st_mode & 0o777 == 0o600


def test_a_value_may_start_with_a_colon(settings):
    assert settings("ip ::1/128") == settings("ip: ::1/128") == "  ip = ::1/128\n"


@pytest.mark.parametrize("size, meant", [
    ("64MB", 64 << 20), ("1.5G", 3 << 29), ("2 GiB # two", 2 << 30), ("5000000", 5000000)])
def test_values_as_people_type_them(lab, write, size, meant):
    port = lab.free_port()
    write(f"client-registered: {size}\nlog-level: WARN\nmetrics: localhost:{port}\n")
    host = lab.loop("--config my.conf")
    assert re.search(rf"max_mr_size:\s+{meant:#x}\n", host.run("ibv_devinfo -v").stdout)
    with urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
        assert b"uroce_link_up" in reply.read()


def test_a_tilde_is_the_home_folder(lab, build, write):
    write("socket = ~/sub/a.sock\nport = memif:~/link\n")
    lab.user.run("mkdir here")
    elsewhere = ["env", "-C", "here"]
    env = build.environment("sh")
    daemon = lab.user.start(elsewhere, build.uroced, "--config=~/my.conf", env=env)
    daemon.wait_for((lab.dir / "sub/a.sock").exists, "the socket")
    status = lab.user.run(elsewhere, build.uroce, "status", "--socket=~/sub/a.sock", env=env)
    assert f"port memif:{lab.dir}/link" in status.stdout
    for home in "--mtu=1500", "--in-process":
        lab.user.run(elsewhere, build.uroce, "run", home, "--socket=~/other/b.sock", "--",
                     "ibv_devinfo", env=env)
    assert not list((lab.dir / "here").iterdir())


def test_names_in_utf8_survive(lab, build):
    """The kernel cuts a process's name at 15 bytes, here in the middle of a character."""
    host = lab.loop("--device r\u00e9seau0")
    (lab.dir / "x\u670d\u52a1\u5668\u7a0b\u5e8f").symlink_to(shutil.which("ibv_asyncwatch"))
    host.start("./x\u670d\u52a1\u5668\u7a0b\u5e8f", env=build.environment("sh"))
    [client] = wait_until(lambda: host.status()["clients"], "the client")
    assert (client["name"], client["device"]) == ("x\u670d\u52a1\u5668\u7a0b", "r\u00e9seau0")
    heading, row = re.search(r"Clients\n(.*)\n(.*)", host.uroce("status").stdout).groups()
    assert row.index("r\u00e9seau0") + 4 == heading.index("device"), "four characters are wide"
    assert host.run("ls /sys/class/infiniband").stdout == "r\u00e9seau0\n"


@pytest.mark.parametrize("flags, gone, added", [
    ("--mtu 4200 --busy-poll=no", "mtu|busy-poll", "  mtu = 4200\nbusy-poll = no\n"),
    ("--ip 192.0.2.9/24", "ip", "  ip = 192.0.2.9/24\n"),
    ("--port loop", "port|ip|mtu|impair", "port = loop\n"),
    ("-- -m 64", "eal", "eal = -m\neal = 64\n"),
])
def test_flags_override_the_file(settings, flags, gone, added):
    assert settings(SAMPLE, flags) == re.sub(f"(?m)^ *({gone}) =.*\n", "", SAMPLE) + added


MISTAKES = [
    ("# one\r\n\r\nsokcet = x", "3: unknown key 'sokcet': the nearest is 'socket'"),
    ("client-memory = 1,5G", "1: client-memory takes a size from 4M up"),
    ("client-memory = 64", "1: client-memory takes a size from 4M up"),
    ("client-memory = 64 M 2", "1: client-memory takes a size from 4M up"),
    ("client-memory = 9999999999T", "1: client-memory takes a size from 4M up"),
    ("cores = 1 2", "1: cores takes a list"),
    ("device = a\u0085b", "1: --device takes"),
    ("socket = ~absent0/a", "1: '~absent0/a' names no home folder"),
    ("impair = loss=1% ; mark=2%", "1: '; mark=2%' follows the value"),
    ("impair = loss=1%; mark=2%", "1: '; mark=2%' follows the value"),
    ("\x1b[2J = 1", "1: unknown key '?[2J'"),
    ("[uroced]", "1: expected `key = value`"),
    ("config = other.conf", "1: --config is for the command line only"),
    ("\nmtu = 9k", "2: mtu takes a number from "),
    ("busy-poll = maybe", "1: busy-poll takes yes or no, not 'maybe'"),
    ("log-level = loud", "1: log-level takes error, warning, info or debug, not 'loud'"),
    ("metrics = 9479", "1: --metrics takes an address and a port"),
    ("busy-poll = # no", "1: busy-poll needs a value"),
    ("socket = a b", "1: 'b' follows the value"),
    ("socket = 'a", "1: the closing ' is missing"),
    ("socket = \u201ca\u201d", "1: the quotes are curly"),
    ("socket = " + "x" * 107, "1: the socket's path has more than 106 bytes"),
    ("cores = 1\nport = loop\nCores = 2", "3: cores is set on line 1 already"),
    (TWO_PORTS + "mtu = 9000", "5: mtu is set on line 4 already"),
    ("ip = 192.0.2.1/24\nip = 192.0.2.1/8", "2: this port has the address 192.0.2.1/8 already"),
    ("mtu = 1500\nport = loop", "2: a port comes before its keys"),
    ("port = loop\nport = eth0", "2: unknown port 'eth0'"),
    ("port = loop\nport = loop\ndevice = uroce0", "2: two devices are named uroce0"),
    ("port = pci:abcd:ef:1f.7\nhost-if = a/b", "2: 'a/b' can't name an interface"),
    ("port = loop\n" * 9, "9: a daemon takes at most 8 ports"),
    ("eal = -v\n" * 129, "129: there are more than 128"),
    ("eal = -v\n" * 513, "513: there are more than 512"),
    ("\nmtu = 1500\0" + "0", "2: there is a NUL byte"),
    ("mtu = 1500".encode("utf-16"), "1: there is a NUL byte: save the file as UTF-8"),
    ("#" * 1024 + "\n" + "#" * 1025, "2: the line is longer than 1024 bytes"),
]


def test_a_mistake_names_its_line(write, uroced):
    for content, message in MISTAKES:
        write(content)
        assert complaint(uroced("--check --config my.conf")).startswith(f"my.conf:{message}")


def test_starting_finds_what_checking_does(write, uroced):
    write("socket = a.sock\nport = eth0\n")
    assert complaint(uroced("--config my.conf")).startswith("my.conf:2: unknown port 'eth0'")


def test_a_file_that_cannot_be_read(lab, write, uroced):
    write("\n" * 65537)
    assert "my.conf is larger than 64 KiB" in complaint(uroced("--config my.conf"))
    (lab.dir / "my.conf").chmod(0)
    for name, cause in ("my.conf", "Permission"), ("absent", "No such"), (".", "Is a directory"):
        assert f"configuration file {name}: {cause}" in complaint(uroced(f"--config {name}"))


def test_a_mistake_in_the_flags(write, uroced):
    write(TWO_PORTS)
    for flags, message in [("--busypoll", "the nearest is --busy-poll"), ("-", "unknown option"),
                           ("--mtu", "--mtu needs a value"), ("--check=no", "takes no value"),
                           ("loop", "unexpected argument 'loop'"),
                           ("--mtu 1500", "my.conf has several ports")]:
        assert message in complaint(uroced(f"--check --config my.conf {flags}"))


def test_checking_needs_no_rights_and_leaves_nothing(lab, write, uroced):
    write("socket = new/a.sock\nport = memif:link\nhost-if = tap0\nport = af_packet:absent0\n")
    process = uroced("--check --config my.conf")
    assert process.returncode == 0
    assert re.fullmatch("uroced: warning: my.conf:4: .* named 'absent0'.*\n", process.stderr)
    assert sorted(path.name for path in lab.dir.iterdir()) == ["logs", "my.conf"]


@pytest.fixture
def default_file(uroced):
    return Path(re.search(r"The default file is (.*)\.", uroced("--help").stdout)[1])


@pytest.mark.root
def test_only_the_daemon_reads_the_default_file(lab, build, write, default_file):
    write("device = configured\n")
    machine = lab.namespace()
    machine.run("mount -t tmpfs etc", next(path for path in default_file.parents if path.exists()))
    assert "settings of the flags" in machine.run(build.uroced, "--check").stdout
    machine.run("install -D my.conf", default_file)
    assert "device = configured" in machine.run(build.uroced, "--check").stdout

    for home in "--mtu=1500", "--in-process":
        for flags, name in ([], "uroce0"), (["--config", "my.conf"], "configured"):
            assert name in machine.run(build.uroce, "run", home, *flags, "--", "ibv_devices",
                                       env=build.environment("sh")).stdout


@pytest.mark.unsanitized
def test_installing_again_keeps_the_operators_file(lab, build, default_file):
    installed = lab.dir / default_file.relative_to("/")
    for expected in SHIPPED, SAMPLE:
        subprocess.run(["meson", "install", "--quiet", "--no-rebuild", "-C", build.tree,
                        "--tags", "configuration", "--destdir", lab.dir], check=True)
        assert installed.read_text() == expected
        installed.write_text(SAMPLE)
