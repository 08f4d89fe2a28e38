# SPDX-License-Identifier: BSD-3-Clause
"""uroce run --in-process"""
import os
import signal
from pathlib import Path

import pytest

from harness import TWO_WORKERS, Pair, cm
from harness.in_process import InProcessHost, lan_host, memif_end, memif_pair, serve_from_dpdk
from harness.mix import run_mix
from harness.standard import STANDARD_PROGRAMS, run_standard

# Its options follow its first verbs call, and an operand comes before them.
GETOPT_AFTER_START = """
import ctypes
assert ctypes.CDLL("libibverbs.so.1").ibv_get_device_list(None)
argv = (ctypes.c_char_p * 4)(b"program", b"operand", b"-x", None)
assert ctypes.CDLL(None).getopt(3, argv, b"x") == ord("x")
"""


@pytest.fixture
def alone(lab):
    return InProcessHost(lab, lab.user, "--port loop")


def run_bare(lab, options, *program):
    return lab.user.run([lab.build.uroce, "run", "--in-process", *options.split(), "--", *program],
                        env=lab.build.environment(program[0]), check=False)


@pytest.mark.unsanitized
@pytest.mark.parametrize("program", STANDARD_PROGRAMS)
def test_program_against_a_daemon(lab, program):
    """The daemon's link is down until the other engine has started, so that end serves."""
    run_standard(Pair(memif_end(lab), memif_end(lab, daemon=True)), program)


@pytest.mark.parametrize("options, memory", [("", "heap"), ("", "stack"), (TWO_WORKERS, "file")])
def test_data_between_two_programs(lab, build, options, memory):
    run_mix(memif_pair(lab, options), build, f"-m {memory} -r 5")


def test_data_against_a_daemon(lab, build):
    run_mix(Pair(memif_end(lab), memif_end(lab, daemon=True)), build, "-r 5")


@pytest.mark.root
def test_data_under_loss(lan, build):
    pair = Pair(lan_host(lan), lan_host(lan))
    loss = lan.drop(percent=5)
    run_mix(pair, build, "-r 5 -t 14")
    assert loss.dropped() > 0


def test_rdma_cm(lab):
    cm.run_program(memif_pair(lab), "rping")


@pytest.mark.parametrize("group", ["queues", "extended", "transfers", "in_process"])
def test_calls(alone, build, group):
    alone.run(build.program("verbs_api"), group)


@pytest.mark.parametrize("program, counter", [("ib_write_bw", "rx_bytes"),
                                              ("ib_read_bw", "tx_bytes")])
def test_a_sleeping_target_is_served(lab, program, counter):
    pair = memif_pair(lab)
    server, _ = pair.start(f"{program} -p {{port}} -x 1 -F -n 100000000")
    server.wait_for(lambda: pair.server.counters()[counter] > 10**6, "the first megabyte")
    status = pair.server.status()
    assert [client["memory_access"] for client in status["clients"]] == ["direct"]

    def main_thread():
        return Path(f"/proc/{status['pid']}/task/{status['pid']}/schedstat").read_text()

    before, served = main_thread(), pair.server.counters()[counter]
    server.wait_for(lambda: pair.server.counters()[counter] > served + 10**6, "another")
    assert main_thread() == before


def test_full_packets_reach_the_port_without_a_copy(lab):
    pair = memif_pair(lab)
    _, client = pair.start("ib_write_bw -p {port} -x 1 -F -s 65536 -n 100000000")
    client.wait_for(lambda: pair.server.counters()["rx_bytes"] > 10**7, "ten megabytes")
    counters = pair.client.counters()
    assert counters["tx_referenced_bytes"] > 0.9 * 10**7
    assert counters["tx_copied_bytes"] == 4096 * counters["retransmits"]


@pytest.mark.parametrize("options, counter", [
    ("", "tx_deregistered"), ("--impair loss,opcode=0x64", "tx_deregistered"),
    ("--impair duplicate=30%", "impair_duplicated"),  # whose frames wait as copies
])
@pytest.mark.parametrize("env", [{}, {"STAYS_REGISTERED": 1}], ids=["deregistered", "unmapped"])
def test_frames_that_wait_for_the_port_let_go_of_memory(lab, build, options, counter, env):
    peer, host = memif_end(lab, daemon=True), memif_end(lab, options)
    program = host.start(build.program("verbs_api"), "stalled_port", env={"PEER": peer.ip6, **env})
    program.wait_for_output("stop the peer now")
    peer.daemon.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, peer.daemon.pid, os.WSTOPPED | os.WNOWAIT)
    program.write("\n")
    program.wait_for_output("resume the peer now")
    peer.daemon.send_signal(signal.SIGCONT)
    program.wait_for(lambda: host.counters()[counter] > 0, counter)
    program.close_stdin()
    program.wait()


def test_wrappers_work_and_nothing_is_left_behind(lab):
    script = "ibv_devices && timeout 60 ibv_devinfo && exit 7"
    program = run_bare(lab, f"--port memif:{lab.dir}/link --device mine", "sh", "-c", script)
    assert (program.returncode, program.stdout.count("mine"), program.stderr) == (7, 2, "")
    assert [path.name for path in lab.dir.iterdir()] == ["logs"]


def test_the_program_keeps_its_getopt(alone):
    alone.run("python3 -c", GETOPT_AFTER_START)


@pytest.mark.parametrize("options, status, cause", [
    ("--mtu 1", 2, "--mtu takes"), ("--bogus", 2, "unknown option"),
    ("--port wire", 1, "unknown port"), ("--port af_packet:absent0", 1, "absent0")])
def test_a_bad_option_stops_it_before_the_program(lab, options, status, cause):
    program = run_bare(lab, options, "echo", "started")
    assert (program.returncode, program.stdout) == (status, "")
    assert cause in program.stderr and program.stderr.count("\n") == 1


def test_a_failure_to_start_is_one_line_and_no_device(lab):
    program = run_bare(lab, "--cores 1023", "ibv_devices")
    assert program.returncode == 1 and program.stderr.startswith("uroce: CPU 1023 is not available")


@pytest.mark.unsanitized
def test_the_engine_shows_one_symbol_and_needs_no_dpdk(lab, build):
    engine = build.dir / "lib/embed/liburoce-engine.so"
    assert lab.user.run("nm -D --defined-only -j", engine).stdout.split() == ["uroce_embed"]
    libraries = lab.user.run("ldd -r", engine).stdout
    assert not any(word in libraries for word in ("librte", "verbs", "undefined"))


@pytest.mark.root
def test_a_dpdk_application_gets_what_is_not_roce(lan, build):
    examples = build.dir / "app/examples"
    serve_from_dpdk(lan, examples / "dpdk_server", examples / "write_client", host_if=True)


def test_only_an_application_can_lend_a_port(lab):
    program = run_bare(lab, "--port ethdev:0", "true")
    assert program.returncode == 1 and "no port that this DPDK application" in program.stderr


def test_a_lent_port_refuses_an_mtu_above_its_own(lab, build):
    cpu = min(os.sched_getaffinity(0))
    application = lab.user.run(
        build.dir / "app/examples/dpdk_server",
        *f"--lcores (0,1)@{cpu} --no-huge -m 256 --no-pci --no-shconf --no-telemetry "
        "--vdev net_null0 -- 7471 --port ethdev:0 --ip 192.0.2.1/24 --mtu 9000".split(),
        env={**build.environment("an application that leaves DPDK running"),
             "XDG_RUNTIME_DIR": lab.dir}, check=False)
    assert application.returncode == 1 and "has an MTU of 1500" in application.stderr
