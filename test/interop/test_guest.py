# SPDX-License-Identifier: BSD-3-Clause
"""The guest alone, so that a fault of its own is not taken for ours."""
from harness import Pair


def test_rxe_talks_to_itself(softroce):
    _, client = Pair(softroce, softroce).run("rping -s -a {ip} -p {port} -C 1",
                                             "rping -c -a {ip} -p {port} -C 1 -v", cm=True)
    assert "ping data: rdma-ping-0" in client.stdout


def test_the_guest_is_on_the_lan(softroce, lan):
    node, _ = lan.node()
    assert " 0% packet loss" in node.run("busybox ping -c 1 -w 20", softroce.ip).stdout
