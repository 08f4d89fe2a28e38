# SPDX-License-Identifier: BSD-3-Clause
"""A port that can't be opened gives one line, with the cause and the cure."""
import pytest

from harness.build import introspect
from harness.ports import refusal


@pytest.mark.parametrize("options, cause, cure", [
    ("--port eth0", "unknown port 'eth0'", "af_packet:IFACE"),
    ("--port memif", "incomplete", "memif:PATH"),
    ("--port loop:1", "takes no argument", "use loop"),
    ("--mtu 100", "100", "--mtu"),
    ("--ip 239.0.0.1/8", "239.0.0.1", "unicast"),
    ("--host-if tap0", "no traffic from the host", "leave out --host-if"),
    ("--port memif:/nowhere/link", "/nowhere", "choose a directory"),
    ("--port memif:/etc/passwd", "not a socket", "another path"),
    ("--port memif:" + "x" * 200, "too long", "within"),
    ("--port memif:link --host-if tap0", "CAP_NET_ADMIN", "setcap"),
    ("--port memif:link --host-if a/b", "'a/b'", "give --host-if"),
    ("--port af_packet:missing0", "no interface named 'missing0'", "ip link"),
    ("--port af_packet:lo", "not an Ethernet interface", "--port loop"),
    ("--port pci:eth0", "not a PCI address", "0000:3b:00.0"),
    ("--port pci:abcd:ef:1f.7", "no PCI device abcd:ef:1f.7", "dpdk-devbind.py"),
    ("--port vmbus:eth1", "not a VMBus device's UUID", "readlink"),
    ("--port vmbus:635A7AE3-091E-4410-AD59-667C4F8C04C3", "no VMBus device 635a7ae3-", "readlink"),
    ("--port udp:lo --pfc 3", "drives no NIC", "leave out --pfc"),
    ("--port vdev:net_missing", "net_missing", "driver is installed"),
    ("--port vdev:net_null,colour=red", "net_null", "check its arguments"),
    ("--port vdev:net_null", "no address", "--ip"),
], ids=lambda text: text[:32])
def test_as_an_ordinary_user(lab, options, cause, cure):
    line = refusal(lab, lab.user, options)
    assert cause in line and cure in line


def test_a_bad_eal_argument_gets_dpdks_own_usage(lab, build):
    daemon = lab.user.run(build.uroced, "--socket", lab.dir / "refused.sock",
                          "--config=/dev/null", "--", "--no-such-option", check=False)
    lines = daemon.stderr.splitlines()
    assert daemon.returncode == 1 and "--no-such-option" in lines[0]
    assert lines[-1].startswith("uroced: ") and "EAL arguments" in lines[-1]
    [version] = (dependency["version"] for dependency in introspect(build.tree, "dependencies")
                 if dependency["name"] == "libdpdk")
    assert ("--lcores" in daemon.stdout) == (version < "25.11")  # which prints no usage


def test_a_third_daemon_on_a_memif_path(lab):
    for _ in range(2):
        lab.loop("--port memif:link")
    assert "already has both its ends" in refusal(lab, lab.user, "--port memif:link")


@pytest.mark.root
def test_on_a_kernel_interface(lab, lan):
    node, _ = lan.node()
    node.ip("link add bare type veth peer name other")
    port = "--port af_packet:eth0"
    assert "CAP_NET_RAW" in refusal(lab, node.unprivileged(), port)
    assert "bare has no IP address" in refusal(lab, node, "--port af_packet:bare")
    assert "ip address add 192.0.2.77/24 dev eth0" in refusal(lab, node,
                                                              f"{port} --ip 192.0.2.77/24")
    assert "ip link set eth0 mtu 9000" in refusal(lab, node, f"{port} --mtu 9000")
    assert "another uroce device" in refusal(lab, node, f"{port} {port}")
    assert "eth0 exists already" in refusal(lab, node, "--port memif:link --host-if eth0")
