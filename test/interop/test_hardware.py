# SPDX-License-Identifier: BSD-3-Clause
"""test/interop/hardware over real ssh, with Soft-RoCE in place of the NIC."""
import shutil
from pathlib import Path

import pytest

from harness.build import SOURCE
from harness.pcaps import read_pcap

SSHD = "/usr/sbin/sshd"
pytestmark = [pytest.mark.long,
              pytest.mark.skipif(not shutil.which(SSHD), reason="needs openssh-server")]


@pytest.fixture
def hardware(softroce, lan, lab, build):
    """Runs the command on a node of the LAN, with keys that are made for this test."""
    for key in "host", "user":
        lab.root.run("ssh-keygen -q -t ed25519 -N '' -f", lab.dir / key)
    (lab.dir / "known").write_text(f"{softroce.ip} {(lab.dir / 'host.pub').read_text()}")
    softroce.run("sh -c", 'mkdir -p /run/sshd /run/keys && cd /run/keys && umask 077 && '
                 'echo "$1" >host && echo "$2" >authorized', "sh",
                 *((lab.dir / name).read_text() for name in ("host", "user.pub")))
    softroce.start(SSHD, "-D", "-e", "-f/dev/null", "-h/run/keys/host", "-oPidFile=none",
                   f"-oListenAddress={softroce.ip}", "-oAuthorizedKeysFile=/run/keys/authorized",
                   "-oSetEnv=HOME=/run/keys",  # root's own profile may take a minute in emulation
                   "-oStrictModes=no", "-oPasswordAuthentication=no").wait_for_output("listening")
    node, _ = lan.node()
    ssh = (f"ssh -F none -i {lab.dir}/user -oIdentitiesOnly=yes -oKexAlgorithms=curve25519-sha256 "
           f"-oUserKnownHostsFile={lab.dir}/known")

    def run(*arguments):
        return node.run(SOURCE / "test/interop/hardware", "--ssh", ssh, "--out", lab.dir / "out",
                        f"root@{softroce.ip}", *arguments, env={"UROCE_BUILD": build.tree},
                        check=False, timeout=1500)
    return run


def rows(process):
    return [line.split() for line in process.stdout.splitlines()[3:-3]]


def test_it_leaves_a_table_and_captures(hardware, softroce, lab):
    process = hardware(softroce.ip, "rc_pingpong-ipv6", "cm-rdma_client", "--ip6", softroce.ip6)
    assert process.returncode == 0, [path.read_text() for path in lab.dir.glob("out/*.log")]
    assert rows(process) == [[case, server, "passed", "agrees"]
                             for case in ("ibv_rc_pingpong-ipv6", "cm-rdma_client")
                             for server in ("uroce", "peer")]
    assert process.stdout.startswith((lab.dir / "out/table.txt").read_text())
    assert [len(read_pcap(path)) > 5 for path in Path(lab.dir, "out").glob("*.pcap")] == [True] * 4


def test_a_failure_is_in_the_table_and_leaves_nothing_running(hardware, softroce, lan, lab):
    lan.drop()
    process = hardware(softroce.ip, "ibv_rc_pingpong-")
    assert process.returncode == 1, process.report()
    assert [row[2] for row in rows(process)] == ["FAILED"] * 2 + ["skipped"] * 2
    assert "FAILED" in (lab.dir / "out/ibv_rc_pingpong-e.peer-serves.log").read_text()
    softroce.run("sh -c", "while pgrep -x ibv_rc_pingpong; do sleep 0.1; done")


def test_a_wrong_address_is_explained(hardware):
    process = hardware("192.0.2.99")
    assert process.returncode == 2
    assert "no RoCEv2 device with the address 192.0.2.99" in process.stderr
