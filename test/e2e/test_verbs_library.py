# SPDX-License-Identifier: BSD-3-Clause
"""The drop-in libibverbs and the path shim, as programs see them."""
import json
import os
import re
from pathlib import Path

import pytest

from harness import TWO_WORKERS
from harness.standard import run_standard

DESCRIBE = """
import ctypes, json
verbs = ctypes.CDLL("libibverbs.so.1")
answers = {}
for name in "node_type", "port_state", "event_type", "wc_status":
    function = getattr(verbs, f"ibv_{name}_str")
    function.restype = ctypes.c_char_p
    answers[name] = [function(value).decode() for value in range(-1, 20)]
for there, back in ("rate_to_mbps", "mbps_to_ibv_rate"), ("rate_to_mult", "mult_to_ibv_rate"):
    answers[there] = [getattr(verbs, f"ibv_{there}")(rate) for rate in range(-1, 25)]
    answers[back] = [getattr(verbs, back)(value) for value in (0, 7, *answers[there])]
print(json.dumps(answers))
"""


@pytest.mark.parametrize("workers", ["", TWO_WORKERS], ids=["one_worker", "two_workers"])
@pytest.mark.parametrize("group", ["queues", "memory", "events", "extended", "transfers",
                                   "srq_resize", "xrc"])
def test_calls(lab, build, group, workers):
    lab.loop(workers).run(build.program("verbs_api"), group)


@pytest.mark.unsanitized
def test_each_limit_is_reached_and_one_more_is_refused(loop, build):
    loop.run(build.program("verbs_api"), "limits", timeout=300)


@pytest.mark.unsanitized
def test_65536_qps_fit_and_take_under_2_kib_each_when_idle(loop, build):
    loop.run(build.program("verbs_api"), "crowd", timeout=300)


@pytest.mark.parametrize("option", ["--new_send", "--ts", "--odp --prefetch", "--odp --iodp"])
def test_pingpong_with_extended_verbs(memif, option):
    run_standard(memif, f"ibv_rc_pingpong {option}")


def test_names_and_rates_are_those_of_rdma_core(lab, loop):
    ours, theirs = (json.loads(runner.run("python3 -c", DESCRIBE).stdout)
                    for runner in (loop, lab.user))
    assert ours == theirs


@pytest.mark.parametrize("file", ["drivers/verbs/libibverbs.so.1", "app/uroce/uroce",
                                  "drivers/sysfs/liburoce-sysfs.so"])
def test_programs_get_no_dpdk_from_us(lab, build, file):
    assert "librte" not in lab.user.run("ldd", build.dir / file).stdout


@pytest.mark.parametrize("name", ["libibverbs.so", "libibverbs.so.1"])
def test_dlopen_finds_our_library(loop, name):
    script = f"import ctypes; ctypes.CDLL('{name}'); print(open('/proc/self/maps').read())"
    folders = re.findall(r"(\S+)/libibverbs\.so", loop.run("python3 -c", script).stdout)
    assert set(folders) == {str(loop.build.dir / "drivers/verbs")}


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
