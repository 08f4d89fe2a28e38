# SPDX-License-Identifier: BSD-3-Clause
"""`uroce bench`. No test here judges a speed."""
import json
import re
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from harness import wait_until

ROWS = {("latency", "send"): 8, ("latency", "read"): 8, ("bandwidth", "write"): 65536,
        ("bandwidth", "read"): 65536, ("rate", "write"): 64}


@pytest.fixture(scope="module")
def shared(module_lab):
    return module_lab.memif()


def waiter(host, options=""):
    process = host.start(host.build.uroce, "bench", *options.split())
    process.wait_for_output("Waiting on port")
    return process


def driver(pair, options=""):
    return pair.client.start(pair.client.build.uroce, "bench", pair.server.ip, *options.split())


def failure(process):
    assert process.wait(check=False).returncode == 1
    return process.stderr


def test_the_figures_agree_with_the_traffic(shared):
    before = shared.server.counters()["rx_bytes"]
    waiting = waiter(shared.server)
    report = json.loads(driver(shared, "--seconds 0.02 --json").wait().stdout)
    assert f"Serving {shared.client.ip}," in waiting.wait().stdout
    assert (report["memory"], report["verified"]) == ("mapped", True)
    assert set(report["phases"]) == {"registration_ms", "connection_ms", "teardown_ms"}
    for (test, operation), size in ROWS.items():
        row = report[test][operation]
        assert row["bytes"] == size and row["seconds"] >= 0.02
        if test == "latency":
            legs = row["messages"] * (2 if operation == "send" else 1)
            assert row["mean_us"] == pytest.approx(row["seconds"] * 1e6 / legs, rel=1e-3)
            assert 0 < row["median_us"] <= row["p99_us"]
        else:
            bits = row["messages"] * size * 8
            assert row["gbps"] == pytest.approx(bits / row["seconds"] / 1e9, rel=1e-3)
    written = report["bandwidth"]["write"]["messages"] * 65536
    assert shared.server.counters()["rx_bytes"] - before > written


def test_the_table_on_heap_memory_at_an_odd_size(shared):
    # The driver may start first.
    driving = driver(shared, "--seconds 0.01 --heap --size 4099 --wait 30")
    waiter(shared.server).wait()
    table = driving.wait().stdout
    assert re.findall(r"^(\w+) +(\w+) +4099 +[\d.]+ (?:us|Gb/s) ", table, re.M) == list(ROWS)
    assert "(heap memory)" in table


def test_the_waiter_refuses_too_much_and_goes_on_waiting(shared, build):
    waiting = waiter(shared.server, "--max-size 1K --max-seconds 2")
    for options in "--size 1025 --seconds 0.01", "--size 1K --seconds 2 --test rate":
        assert "allows 1024 bytes and 2 s: raise --max-size" in failure(driver(shared, options))
    stranger = shared.client.run(build.dir / "app/examples/write_client", shared.server.ip, 7470,
                                 "hello", check=False)
    assert "refused" in stranger.stderr
    report = json.loads(driver(shared, "--size 1K --seconds 0.01 --test latency --operation read "
                                       "--json").wait().stdout)
    assert list(report["latency"]) == ["read"] and "rate" not in report
    assert waiting.wait().stderr.count("refused") == 3


@pytest.mark.unsanitized
def test_wrong_data_is_noticed(shared):
    size = 8 << 20
    waiting = waiter(shared.server)
    driving = driver(shared, f"--test bandwidth --operation read --heap --size {size} --seconds .3")
    waiting.wait_for_output("Serving")
    # Its buffer is the only anonymous mapping of that size.
    maps = Path(f"/proc/{waiting.pid}/maps").read_text()
    start, = (int(low, 16) for low, high in re.findall(r"^(\w+)-(\w+) rw-p .* 0 +$", maps, re.M)
              if int(high, 16) - int(low, 16) >= size)

    def scribble():
        with suppress(OSError), open(f"/proc/{waiting.pid}/mem", "r+b", buffering=0) as memory:
            memory.seek(start + size // 2)
            memory.write(b"not what was written")
        return not driving.running

    wait_until(scribble, "the end of the run")
    assert "the bandwidth test's read delivered wrong data" in failure(driving)
    assert "left before" in failure(waiting)


def test_a_peer_that_never_comes(shared):
    assert "no peer came within 0.05 s" in failure(waiter(shared.server, "--wait 0.05"))
    assert "nobody waits on port 7470 of" in failure(driver(shared, "--wait 0.01"))
    absent = shared.client.uroce("bench 192.0.2.99 --timeout 0.05", check=False)
    assert "192.0.2.99 does not answer" in failure(absent)


def start_long_run(pair, options=""):
    before = pair.server.counters()["rx_bytes"]
    ends = waiter(pair.server, options), driver(pair, "--test bandwidth --seconds 60")
    wait_until(lambda: pair.server.counters()["rx_bytes"] > before + 1e6, "the first WRITEs")
    return ends


@pytest.mark.parametrize("victim", [0, 1], ids=["waiter", "driver"])
def test_a_peer_that_dies(shared, victim):
    ends = start_long_run(shared)
    ends[victim].stop(signal.SIGKILL)
    assert "left before the run was over" in failure(ends[1 - victim])


def test_a_peer_whose_daemon_dies(memif):
    waiting, driving = start_long_run(memif, "--timeout 1")
    memif.client.kill()
    assert "the daemon has gone" in failure(driving)
    assert f"{memif.client.ip} has stopped answering" in failure(waiting)


@pytest.mark.parametrize("arguments, complaint", [
    ("::1 --size 0", "from 1 to"), ("::1 --size 2G", "from 1 to"), ("::1 --size 1KK", "from 1 to"),
    ("::1 --seconds nan", "takes seconds"), ("::1 --test speed", "no such test"),
    ("::1 --test rate --operation read", "no such test"), ("--json", "the end with an ADDRESS"),
    ("::1 --max-size 1", "the end without"), ("::1 ::1", "unexpected argument"),
])
def test_bad_arguments(shared, arguments, complaint):
    process = shared.client.uroce(f"bench {arguments}", check=False)
    assert process.returncode == 2 and complaint in process.stderr
