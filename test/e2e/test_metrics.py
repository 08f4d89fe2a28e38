# SPDX-License-Identifier: BSD-3-Clause
"""OpenMetrics and DPDK's telemetry."""
import http.client
import json
import shutil
import socket
import subprocess

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness import Pair, System, wait_until

PINGPONG = "ibv_rc_pingpong -g 1 -n 5 -p {port}"


def get(port, path, accept="*/*"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
    connection.request("GET", path, headers={"Accept": accept})
    with connection.getresponse() as response:
        return response.status, response.getheader("Content-Type"), response.read().decode()


def test_metrics_agree_with_the_status(lab):
    port = lab.free_port()
    host = lab.loop(f"--metrics 127.0.0.1:{port} --port loop --port loop --device second")
    Pair(host, host).run(PINGPONG)

    _, kind, text = get(port, "/metrics", "application/openmetrics-text; version=1.0.0")
    assert kind.startswith("application/openmetrics-text")
    samples = {(sample.name, *sample.labels.values()): sample.value
               for family in text_string_to_metric_families(text) for sample in family.samples}
    for device in host.status()["devices"]:
        assert device["counters"] == {name: samples[f"uroce_{name}_total", device["name"]]
                                      for name in device["counters"]}
    assert samples["uroce_tx_packets_total", "uroce0"] > 0
    assert samples["uroce_worker_busy_seconds_total", "0"] > 0

    _, kind, text = get(port, "/metrics")
    assert kind.startswith("text/plain") and "# TYPE uroce_rx_bytes_total counter\n" in text
    if shutil.which("promtool"):
        subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert get(port, "/")[0] == 404

    second = lab.user.run(lab.build.uroced, "--config=/dev/null", "--socket", lab.dir / "2.sock",
                          "--metrics", f"127.0.0.1:{port}", check=False)
    assert second.returncode == 1 and "choose another --metrics" in second.stderr


def is_closed(connection, feed=b""):
    try:
        connection.send(feed)
        return connection.recv(1, socket.MSG_DONTWAIT) == b""
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


def test_connections_are_bounded_in_number_and_time(lab):
    port = lab.free_port()
    lab.loop(f"--metrics 127.0.0.1:{port}")
    idlers = [lab.cleanup.enter_context(socket.create_connection(("127.0.0.1", port)))
              for _ in range(40)]
    assert get(port, "/metrics")[0] == 200
    assert all(map(is_closed, idlers[:9]))
    # A byte now and then would keep a connection from ever being idle.
    wait_until(lambda: is_closed(idlers[-1], b"G"), "a slow request to be cut off", 20)


@pytest.mark.parametrize("address", ["9479", "127.0.0.1", "::1", "127.0.0.1:0", "127.0.0.1:94x",
                                     "127.0.0.1:65536", "127.0.0.1:4294976775", "localhost"])
def test_a_bad_metrics_address_is_refused(lab, build, address):
    process = lab.user.run(build.uroced, "--check", "--metrics", address, check=False)
    assert process.returncode == 2 and "an address and a port" in process.stderr


def test_telemetry_agrees_with_the_status(lab):
    system = System(lab, "host")
    system.prefix += ["env", f"RUNTIME_DIRECTORY={lab.dir}"]  # as systemd sets it
    host = lab.launch(system, ["--telemetry"], "127.0.0.1", "::1").wait_ready()
    Pair(host, host).run(PINGPONG)

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as telemetry:
        def ask(command):
            telemetry.send(command.encode())
            return json.loads(telemetry.recv(16384))[command.split(",")[0]]

        telemetry.connect(str(lab.dir / "dpdk/uroce/dpdk_telemetry.v2"))
        assert json.loads(telemetry.recv(1024))["pid"] == host.daemon.pid
        assert ask("/uroce/devices") == ["uroce0"]
        wait_until(lambda: ask("/uroce/counters,uroce0") == host.counters(), "the same counters")
        assert ask("/uroce/counters,other") is None
        assert ask("/uroce/workers")["worker0_busy_ns"] > 0
