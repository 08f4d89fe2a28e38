# SPDX-License-Identifier: BSD-3-Clause
"""What is left when a daemon or a program dies."""
import pytest

from harness import TWO_WORKERS, Pair


@pytest.mark.parametrize("end, workers", [("stop", ""), ("kill", TWO_WORKERS)],
                         ids=["stop", "kill"])
def test_a_program_outlives_its_daemon(lab, build, end, workers):
    host = lab.loop(workers)
    program = host.start(build.program("verbs_api"), "daemon_gone")
    for case in range(4):
        if case:
            program.wait_for(lambda: program.stdout.count("OK ]") == case, "the end of a case")
            host.launch()
        host.wait_ready()
        program.write("\n")
        program.wait_for(lambda: program.stdout.count("end the daemon now") > case, "its request")
        getattr(host, end)()
    program.wait()


def test_standard_programs_end_with_their_daemon(loop):
    pair = Pair(loop, loop)
    programs = [
        *pair.start("ibv_rc_pingpong -p {port} -g 1 -n 1000000000 -e"),
        *pair.start("ibv_srq_pingpong -p {port} -g 1 -n 1000000000 -q 2"),
        *pair.start("rping -s -a {ip} -p {port}", "rping -c -a {ip} -p {port}", cm=True),
    ]
    loop.daemon.wait_for(lambda: [qp["state"] for qp in loop.device()["qps"]] == ["RTS"] * 8,
                         "all connections")
    loop.kill()
    # Each reports a failure in its own way: rping exits with -1.
    assert [program.wait(timeout=20, check=False).returncode
            for program in programs] == [1, 1, 1, 1, 255, 255]
