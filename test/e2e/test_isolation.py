# SPDX-License-Identifier: BSD-3-Clause
"""Who may connect, what each may hold, and that no program can harm another."""
import os
import re
from pathlib import Path

import pytest

from harness import TWO_WORKERS
from harness.mix import run_mix
from harness.process import NOBODY, System


def test_limits_hold_for_each_process(lab, build):
    host = lab.loop("--client-qps 3 --client-regions 3 --client-registered 4M --client-memory 16M")
    other = host.start("ibv_rc_pingpong -g 1 -p", lab.free_port())
    other.wait_for(lambda: host.device()["qps"], "another process's QP")
    host.run(build.program("verbs_api"), "quota")
    for flag in "qps", "regions", "registered", "memory":
        assert f"(--client-{flag})" in host.daemon.stderr


# Connects until the daemon hangs up, and then keeps what it has.
CONNECT_OFTEN = """
import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
held = []
while not held or held[-1].recv(1):
    held.append(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
    held[-1].connect(sys.argv[1])
    if len(held) <= 1024:
        held[-1].send(b"?")
print("turned away after", len(held) - 1, flush=True)
sys.stdin.read()
"""


def test_one_process_leaves_connections_for_others(loop):
    loop.system.start("python3 -c", CONNECT_OFTEN, loop.socket).wait_for_output("after 1024$")
    loop.run("ibv_devinfo")


def test_one_process_shares_at_most_half_of_the_memory(loop, build):
    half = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    loop.run(build.program("verbs_api"), "sharing")
    assert f"may have {min(half, 256 << 30)} shared bytes" in loop.daemon.wait_for_output(
        ".*shared bytes")[0]


@pytest.mark.parametrize("flag, value", [
    ("--client-qps", "0"), ("--client-regions", "9999999"), ("--client-memory", "64"),
    ("--client-registered", "1M"), ("--socket-mode", "888"), ("--socket-group", "no such"),
    ("--congestion", "cubic"), ("--cnp-interval", "50us")])
def test_a_wrong_value_is_explained(lab, build, flag, value):
    process = lab.user.run(build.uroced, flag, value, check=False)
    assert process.returncode == 2 and process.stderr.count("\n") == 1
    assert flag in process.stderr and f"'{value}'" in process.stderr


@pytest.mark.root
@pytest.mark.parametrize("options, admitted", [
    ("", False), (f"--socket-group {NOBODY}", True),
    (f"--socket-group {NOBODY} --socket-mode 600", False), ("--socket-mode 666", True)])
def test_the_socket_decides_who_may_connect(lab, options, admitted):
    host = lab.launch(lab.root, options.split(), "127.0.0.1", "::1").wait_ready()
    host.system = System(lab, "other")
    assert ("Permission denied" not in host.uroce("status", check=False).stderr) == admitted


def test_qp_numbers_and_keys_follow_no_pattern(lab, build):
    """Neither from one to the next, nor from one daemon to another."""
    output = "".join(lab.loop().run(build.program("verbs_api"), "numbers").stdout for _ in range(2))
    for name, bits in ("qpn", 24), ("key", 32):
        numbers = [int(text) for text in re.findall(rf"{name} (\d+)", output)]
        assert len({after - before for before, after in zip(numbers, numbers[1:])}) >= 120
        assert all(24 < sum(number >> bit & 1 for number in numbers) < 104 for bit in range(bits))


def holdings(host):
    status, process = host.status(), Path(f"/proc/{host.daemon.pid}")
    return {"clients": status["clients"], "qps": status["devices"][0]["qps"],
            "buffers": status["buffers_in_use"], "descriptors": len(os.listdir(process / "fd")),
            "shared mappings": (process / "maps").read_text().count("memfd:")}


def size_in_kib(host):
    status = Path(f"/proc/{host.daemon.pid}/status").read_text()
    return int(re.search(r"VmSize:\s*(\d+)", status)[1])


def test_a_bystander_outlasts_a_scribbler_and_200_deaths(lab, build):
    pair = lab.memif(TWO_WORKERS)
    host = pair.client
    host.status()
    before, size_before = min((holdings(host) for _ in range(3)),
                              key=lambda held: held["descriptors"]), size_in_kib(host)

    scribbler = host.start(build.program("verbs_api"), "scribbling")
    for counter in "corrupt_queues", "bad_requests":
        scribbler.wait_for(lambda: host.counters()[counter], counter)
    victims = host.start(build.program("verbs_api"), "being_killed")
    run_mix(pair, build, "-q 4 -r 10")
    while victims.running:
        run_mix(pair, build, "-q 4 -r 10")
    victims.wait()
    scribbler.close_stdin()
    scribbler.wait()

    host.daemon.wait_for(lambda: holdings(host) == before, f"a return to {before}", timeout=20)
    # A sanitizer keeps freed memory aside, and finds leaks for itself.
    assert build.sanitizers or size_in_kib(host) - size_before < 1024


@pytest.mark.parametrize("options", ["", "--busy-poll"])
def test_idle_clients_are_heard_when_they_post(lab, options):
    """There are more of them than a worker keeps polling."""
    host = lab.loop(options)
    servers = {}
    for _ in range(8):
        port = lab.free_port()
        servers[port] = host.start(f"ibv_rc_pingpong -g 1 -s 8 -n 10 -e -p {port}")
        host.wait_for_listener(servers[port], port)
    for port, server in servers.items():
        host.run(f"ibv_rc_pingpong -g 1 -s 8 -n 10 -e -p {port} 127.0.0.1")
        server.wait()
