# SPDX-License-Identifier: BSD-3-Clause
"""Under Yama, which the guest's kernel has, only its daemon may reach a program's memory."""
import pytest

from harness.ports import GuestDaemon
from harness.process import NOBODY

pytestmark = [pytest.mark.root, pytest.mark.long]

AS_NOBODY = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"


def test_an_ordinary_user_gets_the_fast_way(lab, softroce):
    softroce.run("sysctl kernel.yama.ptrace_scope=1")
    lab.cleanup.callback(softroce.run, "sysctl kernel.yama.ptrace_scope=0")
    host = GuestDaemon(lab, softroce, "--port loop", "127.0.0.1", enter=AS_NOBODY)
    server = host.start("ibv_rc_pingpong -g 1 -p", lab.free_port())
    server.wait_for(lambda: host.device()["qps"], "the program's QP", 120)

    [client] = host.status()["clients"]
    assert client["memory_access"] == "process_vm"
    sibling = softroce.run(AS_NOBODY, "head", "-c0", f"/proc/{client['pid']}/mem", check=False)
    assert "Permission denied" in sibling.stderr
