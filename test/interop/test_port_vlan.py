# SPDX-License-Identifier: BSD-3-Clause
"""VLANs, against Soft-RoCE. uroced runs in the guest too, whose kernel is sure to have 802.1Q."""
import pytest

from harness.ports import GuestDaemon, gids, pingpong, rping
from harness.softroce import Guest

pytestmark = pytest.mark.root

OURS, THEIRS = "198.51.100.1", "198.51.100.2"
VLAN_GID = 2


@pytest.fixture(params=["udp", "af_packet"])
def host(request, lab, softroce):
    """uroce on the spare NIC, in a namespace. VLAN 7 comes up under the running daemon."""
    softroce.run("sh -ec", f"""
        ip netns add spare
        ip link set eth1 netns spare
        ip -n spare address add {Guest.spare.ip}/24 dev eth1
        ip -n spare link set eth1 up
        ip link add link eth0 name eth0.7 up type vlan id 7
        ip address add {THEIRS}/24 dev eth0.7""")
    lab.cleanup.callback(softroce.run, "sh -ec", """
        ip link delete eth0.7
        ip -n spare link set eth1 netns 1
        ip netns delete spare""")
    host = GuestDaemon(lab, softroce, f"--port {request.param}:eth1", OURS,
                       enter="nsenter --net=/run/netns/spare")
    softroce.run("sh -ec", f"""
        ip -n spare link add link eth1 name eth1.7 type vlan id 7
        ip -n spare address add {OURS}/24 dev eth1.7
        ip -n spare link set eth1.7 up""")
    host.daemon.wait_for(lambda: OURS in gids(host.device()), "the VLAN's GID")
    return host


def rxe_gid_index(softroce):
    listing = softroce.run("sh -c", "cd /sys/class/infiniband/rxe0/ports/1/gids; "
                                    "grep -l ffff:c633:6402 ?").stdout
    return int(listing)


def test_traffic_on_a_vlan_is_tagged(guest, host, softroce):
    gid = gids(host.device())[OURS]
    assert (gid["index"], gid["interface"], gid["vlan"]) == (VLAN_GID, "eth1.7", 7)

    capture = guest.namespace.capture("tap1")
    pingpong(host, softroce, VLAN_GID, client_gid=rxe_gid_index(softroce))
    rping(host, softroce, OURS)
    rping(softroce, host, THEIRS)
    assert set(capture.fields("ip.src", "vlan.id")) == {(OURS, "7"), (THEIRS, "7")}
