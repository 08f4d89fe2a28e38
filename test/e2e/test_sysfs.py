# SPDX-License-Identifier: BSD-3-Clause
"""/sys/class/infiniband, as operators' tools and collectors read it."""
import os
import re
from pathlib import Path

import pytest

from harness import Pair, cm

CLASS = "/sys/class/infiniband"
PORT = f"{CLASS}/uroce0/ports/1"


@pytest.fixture(scope="module")
def host(module_lab):
    return module_lab.loop()


def real(host, path):
    return Path(f"{host.socket}.sysfs{path}")


def test_a_device_has_the_files_that_programs_look_for(loop):
    port = "/sys/class/infiniband/uroce0/ports/1"
    assert loop.run("ls /sys/class/infiniband").stdout == "uroce0\n"
    assert loop.run(f"cat {port}/gid_attrs/types/1 {port}/gids/1 {port}/state").stdout == (
        "RoCE v2\n0000:0000:0000:0000:0000:ffff:7f00:0001\n4: ACTIVE\n")
    loop.run("test -c /dev/infiniband/uverbs0 -a -w /dev/infiniband/uverbs0")
    assert loop.run("ls /sys/class/net").stdout == loop.system.run("ls /sys/class/net").stdout


def test_the_files_end_with_the_daemon(loop):
    tree = Path(f"{loop.socket}.sysfs")
    loop.kill()
    (tree / "sys/class/infiniband/stale").mkdir()
    loop.launch()
    assert loop.wait_ready().run("ls /sys/class/infiniband").stdout == "uroce0\n"
    loop.stop()
    assert not tree.exists()


def test_every_user_can_read_the_files_whatever_the_umask(loop):
    loop.stop()
    umask = os.umask(0o077)
    try:
        loop.launch()
    finally:
        os.umask(umask)
    tree = Path(f"{loop.wait_ready().socket}.sysfs")
    assert {path.stat().st_mode & 0o777 for path in (tree, *tree.rglob("*"))
            if not path.is_symlink()} == {0o755, 0o644}


@pytest.mark.root
def test_the_files_follow_the_interface(lan):
    host = lan.host()
    device = "/sys/class/infiniband/uroce0"

    def has_gid():
        return "ffff:c633:6407" in host.run(f"cat {device}/ports/1/gids/3", check=False).stdout

    assert host.run(f"ls {device}/device/net").stdout == "eth0\n"
    assert host.run(f"cat {device}/ports/1/gid_attrs/ndevs/1").stdout == "eth0\n"
    host.system.ip("address add 198.51.100.7/24 dev eth0")
    host.daemon.wait_for(has_gid, "the new GID")
    host.system.ip("address delete 198.51.100.7/24 dev eth0")
    host.daemon.wait_for(lambda: not has_gid(), "the end of that GID")


def test_ibstat_agrees_with_verbs(host):
    shown = dict(re.findall(r"\t([^\t:]+): (.*)", host.run("/usr/sbin/ibstat").stdout))
    verbs = host.run("ibv_devinfo -v").stdout
    lanes, gbps = re.search(r"active_width:\s+(\d+)X.*\s+active_speed:\s+([\d.]+)", verbs).groups()
    assert (shown["State"], shown["Physical state"]) == ("Active", "LinkUp")
    assert float(shown["Rate"]) == int(lanes) * float(gbps)
    assert shown["Capability mask"] == re.search(r"port_cap_flags:\s+(\S+)", verbs)[1]
    assert shown["Node GUID"][2:] == re.search(r"node_guid:\s+(\S+)", verbs)[1].replace(":", "")
    assert host.run("/usr/sbin/ibstat -l").stdout == "uroce0\n"


def test_ibstatus_knows_everything(host):
    shown = host.run("/usr/sbin/ibstatus").stdout
    assert "device 'uroce0' port 1" in shown and "4: ACTIVE" in shown and "unknown" not in shown


@pytest.mark.parametrize("script", [
    f"find {CLASS} -name state",
    "find /sys/class -path '*/infiniband/*' -name state",
    f"grep -rl ACTIVE {CLASS}",
    "ls -d /sys/class/infini*/*/ports/*/state",
    f"ls -lR {CLASS} >/dev/null && realpath {PORT}/gids/../state",
    f"cd /sys && test -r class/./infiniband/uroce0/ports/1/state && stat -c %n {PORT}/state",
    f"cd /sys/class && cd -P infiniband && test -r uroce0/ports/1/state && echo {PORT}/state",
    f"""/usr/bin/python3 -c 'import glob; print(*glob.glob("{CLASS}*/**/state", recursive=1))'""",
    """/usr/bin/python3 -c 'import os
for folder, _, files, _ in os.fwalk("infiniband", dir_fd=os.open("/sys/class", 0)):
    "state" in files and print(f"/sys/class/{folder}/state")'""",
])
def test_a_script_finds_the_files(host, script):
    process = host.run("bash -c", script)
    assert (process.stdout, process.stderr) == (f"{PORT}/state\n", "")


@pytest.mark.parametrize("program", ["sysfs_calls", "sysfs_calls64"])
def test_each_call_of_the_c_library_finds_the_files(host, build, program):
    host.run(build.program(program))


def test_other_files_of_the_same_name_are_left_alone(host, lab):
    (lab.dir / "infiniband").write_text("mine")
    assert host.run("sh -c", f"cd {lab.dir} && cat infiniband $PWD/infiniband").stdout == "mine" * 2


def test_the_counters_are_up_to_date_when_opened(loop):
    names = ["counters/port_xmit_packets", "counters/port_rcv_data", "hw_counters/cm_established"]
    for _ in range(2):
        cm.run_program(Pair(loop, loop), "rping")
        before = loop.counters()
        shown = map(int, loop.run("cat", *(f"{PORT}/{name}" for name in names)).stdout.split())
        for value, (name, unit) in zip(shown, [("tx_packets", 1), ("rx_bytes", 4),
                                               ("cm_established", 1)]):
            assert 0 < before[name] // unit <= value <= loop.counters()[name] // unit
    assert set(before) < set(os.listdir(real(loop, f"{PORT}/hw_counters")))


@pytest.mark.root
def test_the_counters_move_in_files_that_are_kept_open(af_packet):
    host = af_packet.server
    counters = real(host, f"{PORT}/counters")
    with open(counters / "port_rcv_packets") as packets, open(counters / "link_downed") as downs:
        def read(file):
            return int(os.pread(file.fileno(), 32, 0))

        assert (read(packets), read(downs)) == (0, 0)
        cm.run_program(af_packet, "rping")
        host.system.ip("link set eth0 down")
        host.daemon.wait_for(lambda: read(packets) > 0 and read(downs) == 1, "the counters")
    assert "State: Down" in host.run("/usr/sbin/ibstat").stdout
