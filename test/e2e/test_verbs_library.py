# SPDX-License-Identifier: BSD-3-Clause
"""The drop-in libibverbs and the path shim, as programs see them."""
import json
import re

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
                                   "srq_resize", "staging", "xrc"])
def test_calls(lab, build, group, workers):
    lab.loop(workers).run(build.program("verbs_api"), group)


@pytest.mark.unsanitized
def test_each_limit_is_reached_and_one_more_is_refused(loop, build):
    loop.run(build.program("verbs_api"), "limits", timeout=300)


@pytest.mark.unsanitized
def test_65536_qps_fit_and_take_under_2_kib_each_when_idle(loop, build):
    loop.run(build.program("verbs_api"), "crowd", timeout=300)


@pytest.mark.parametrize("option", ["--new_send", "--ts", "--odp --prefetch", "--odp --iodp",
                                    "--dm"])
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
