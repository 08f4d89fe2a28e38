# SPDX-License-Identifier: BSD-3-Clause
"""pci: ports, on the test NIC. It aborts the daemon when it is misused, or DMA would fault."""
import json
import signal

import pytest

from harness import TWO_WORKERS, Pair
from harness.doctor import assert_fails, start
from harness.mix import run_mix
from harness.nic import GID_TYPE, MTU, SLOT, bench, nic_host, plug_in, provoke
from harness.ports import gids, pingpong, refusal

pytestmark = pytest.mark.root


def nic_counters(host):
    return host.device()["nic_counters"]


def start_stream(pair, build):
    before = pair.client.counters()["tx_referenced_bytes"]
    ends = pair.start(*bench(build, 100), cm=True)
    ends[1].wait_for(lambda: pair.client.counters()["tx_referenced_bytes"] > before + (4 << 20),
                     "traffic")
    return ends


def test_long_frames_are_chained_both_ways(nic, build):
    nic.server.system.run(f"ping -c 1 -w 20 -M do -s {MTU - 28}", nic.client.ip)
    run_mix(nic, build, "-r 3")
    run_mix(nic, build, "-r 3 -g 2")
    assert all(nic_counters(host)[name] for host in nic for name in ("rx_scattered", "tx_chains"))
    assert "tx_chains" in nic.server.uroce("status").stdout


def test_short_frames_ask_for_no_offloads(lab):
    lan = lab.lan()
    host = nic_host(lab, lan, "--pfc 3").wait_ready()
    pingpong(host, lan.host())
    assert nic_counters(host)["tx_offloads"] == 0
    assert nic_counters(host)["pfc_priorities"] == 1 << 3


def test_writes_are_sent_from_registered_memory(lab, build):
    pair = lab.nic(TWO_WORKERS)
    _, client = pair.run(*bench(build, 0.2), cm=True)
    assert json.loads(client.stdout)["verified"]
    counters = pair.client.counters()
    assert counters["tx_copied_bytes"] < counters["tx_referenced_bytes"] / 100

    pair.run(f"{build.program('withdraw')} {{port}} 6", cm=True)
    for end in start_stream(pair, build)[::-1]:
        end.stop(signal.SIGKILL)
    for host in pair:
        host.daemon.wait_for(lambda: nic_counters(host)["dma_ranges"] == 0, "no mapped memory")
        counters = host.counters()
        assert counters["dma_mapped"] and not counters["dma_refused"]
        assert counters["port_resets"] == 0


def test_connections_outlast_a_reset(nic, build):
    ends = start_stream(nic, build)
    for host in nic:
        provoke(host, "reset")
        host.daemon.wait_for(lambda: host.counters()["port_resets"] == 1, "the reset")
        host.wait_for_link()
        before = nic.server.counters()["rx_bytes"]
        ends[1].wait_for(lambda: nic.server.counters()["rx_bytes"] > before + (4 << 20), "traffic")
    pingpong(*nic)


@pytest.mark.long
def test_a_hung_nic_is_reset_to_free_a_region(nic, build):
    ends = start_stream(nic, build)
    provoke(nic.client, "hang")
    ends[1].stop(signal.SIGKILL)
    nic.client.daemon.wait_for(lambda: nic_counters(nic.client).get("dma_ranges") == 0,
                               "no mapped memory")
    assert nic.client.counters()["port_resets"] == 1
    nic.client.wait_for_link()
    pingpong(*nic)


def test_removal_takes_the_link_down(nic, build):
    ends = start_stream(nic, build)
    provoke(nic.client, "removed")
    nic.client.wait_for_link(False)
    ends[1].stop(signal.SIGKILL)
    nic.client.daemon.wait_for(lambda: not nic.client.status()["clients"], "the program's end")
    assert "has been removed" in nic.client.daemon.report()


def test_an_idle_worker_sleeps_until_an_interrupt(nic):
    def sleeps():
        return nic.server.status()["workers"][0]["sleeps"]

    def is_idle():
        """A status wakes the worker a few times, where naps would wake it 200 times."""
        before = sleeps()
        nic.server.system.run("sleep 0.2")
        return sleeps() - before < 20

    nic.server.daemon.wait_for(is_idle, "a worker that sleeps")
    nic.client.system.run("ping -c 1 -w 20", nic.server.ip)


def test_a_nic_that_the_kernel_keeps(lab, build):
    lan = lab.lan(mtu=9000)
    host, peer = nic_host(lab, lan, TWO_WORKERS, bifurcated=True).wait_ready(), lan.host()
    assert gids(host.device())[host.ip]["interface"] == "eth0"
    assert "uroce0" not in host.system.query("ip link")
    for gid in 0, 1, 2:
        run_mix(Pair(host, peer), build, f"-r 2 -g {gid}")

    host.system.ip("address add 192.0.2.77/24 dev eth0")
    host.daemon.wait_for(lambda: "192.0.2.77" in gids(host.device()), "the new GID")
    pingpong(host, peer, gids(host.device())["192.0.2.77"]["index"], client_gid=1)


@pytest.mark.parametrize("driver, files, options, cure", [
    ("mlx5_core", {GID_TYPE: "IB/RoCE v1"}, "",
     f"devlink dev param set pci/{SLOT} name enable_roce value false"),
    ("mlx5_core", {}, "--host-if roce", "leave out --host-if"),
    ("mlx5_core", {}, "--pfc 3", "prio-pfc 3:on"),
    ("vfio-pci", {"vendor": "0x8086", "device": "0x1592"}, "", "firmware-misc-nonfree"),
], ids=["enable_roce", "host_if", "pfc", "ice"])
def test_what_only_the_user_can_do(lab, build, driver, files, options, cure):
    node = lab.namespace()
    plug_in(node, driver, files)
    node.query("sh -c", "[ ! -d /lib/firmware ] || mount -t tmpfs none /lib/firmware")
    options = f"--port pci:{SLOT} {options}"
    assert cure in refusal(lab, node, options)
    assert_fails(start(node, build, f"{options} -- --no-huge"), "port", cure)
