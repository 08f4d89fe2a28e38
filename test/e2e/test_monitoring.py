# SPDX-License-Identifier: BSD-3-Clause
"""`uroce status`, `uroce top` and the log."""
import json
import re

import pytest

from harness import TWO_WORKERS, System

# Makes as many QPs as its argument says. After a line of input, each one fails.
HOLD_QPS = """
import ctypes, sys
from pyverbs import addr, cq, device, enums, pd, qp, wr
ctypes.CDLL(None).prctl(15, b"odd\\"\\x1b[2Jname")
context = device.Context(name="uroce0")
domain, queue = pd.PD(context), cq.CQ(context, 1024)
wanted = qp.QPInitAttr(qp_type=enums.IBV_QPT_UD, scq=queue, rcq=queue)
held = [qp.QP(domain, wanted, qp.QPAttr()) for _ in range(int(sys.argv[1]))]
unregistered = [wr.SGE(0x1000, 8, 0x99)]
route = addr.GlobalRoute(dgid=context.query_gid(1, 1), sgid_index=1)
ourselves = addr.AH(domain, attr=addr.AHAttr(is_global=1, gr=route))
send = wr.SendWR(wr_id=7, num_sge=1, sg=unregistered)
send.set_wr_ud(ourselves, 2, 0)
held[0].post_recv(wr.RecvWR(num_sge=1, sg=unregistered))
print("holding", held[0].qp_num, flush=True)
sys.stdin.readline()
for each in held:
    each.post_send(send)
sys.stdin.read()
"""
NAME = 'odd"?[2Jname'


def hold_qps(host, count):
    program = host.start("python3 -c", HOLD_QPS, count)
    return program, int(program.wait_for_output(r"holding (\d+)")[1])


def test_status_lists_every_qp_and_the_log_counts_every_failure(lab):
    host = lab.loop(TWO_WORKERS)
    program, qpn = hold_qps(host, 300)

    status = host.status()
    qps = {qp["qpn"]: qp for qp in status["devices"][0]["qps"]}
    assert len(qps) == 300 and {qp["pid"] for qp in qps.values()} == {program.pid}
    assert [number for number, qp in qps.items() if qp["receives_available"]] == [qpn]
    assert [(client["name"], client["qp_count"]) for client in status["clients"]] == [(NAME, 300)]
    assert status["counter_meanings"].keys() == status["devices"][0]["counters"].keys()
    others = json.loads(host.uroce("status --json --pid 1").stdout)
    assert others["clients"] == others["devices"][0]["qps"] == []

    text = host.uroce("status").stdout
    assert "uroce0: port loop, link up" in text and NAME in text and "and 260 more" in text
    assert re.search(rf"^ +{qpn} +UD +RTS +{program.pid} ", host.uroce("status --all").stdout,
                     re.MULTILINE)

    def accounted_for():
        log = host.daemon.stderr
        return log.count(" failed: ") + sum(map(int, re.findall(r"held back.*: (\d+)", log)))

    program.write("\n")
    host.daemon.wait_for(lambda: accounted_for() == 300, "a line or a count for each failure")
    reason = ("SEND of 8 bytes (wr_id 7) has a buffer of 8 bytes at 0x1000 that has the key 0x99, "
              "which is not registered")
    assert re.search(rf"warning: {re.escape(NAME)} \(pid {program.pid}\): uroce0 QP \d+ failed: "
                     + re.escape(reason), host.daemon.stderr)
    assert host.daemon.stderr.count(" failed: ") < 300
    assert [failure["reason"] for failure in host.status()["failures"]] == [reason] * 8
    assert re.search(r"bad_requests +300 +Send requests failed", host.uroce("status").stdout)


@pytest.mark.root
def test_a_user_sees_no_qp_or_failure_of_another(lab):
    host = lab.launch(lab.root, ["--socket-mode", "666"], "127.0.0.1", "::1").wait_ready()
    hold_qps(host, 1)[0].write("\n")
    host.daemon.wait_for(lambda: host.status()["failures"], "a failure")
    host.system = System(lab, "other")
    status = host.status()
    assert status["failures"] == status["devices"][0]["qps"] == []
    assert status["devices"][0]["qp_count"] == 1


def test_status_and_top_show_who_sends(memif):
    server, client = memif.start("ib_write_bw -x 1 -F -s 4096 -t 1 --run_infinitely -p {port}")
    client.wait_for(lambda: [qp for qp in memif.server.device()["qps"] if qp["rx_bits_per_second"]],
                    "a rate at the server")
    status = memif.client.status()
    [qp], [worker] = status["devices"][0]["qps"], status["workers"]
    assert qp["tx_payload_bytes"] % 4096 == 0 < qp["tx_payload_bytes"]
    assert (qp["rx_payload_bytes"], qp["peer"]) == (0, memif.server.ip)
    assert worker["busy_ns"] > 0 < worker["idle_ns"]

    text = memif.client.uroce("top --interval 20 --count 2").stdout
    rows = re.findall(rf"^ +{qp['qpn']} +RTS +{client.pid} +ib_write_bw +[1-9]", text, re.MULTILINE)
    assert len(rows) == 2 and "\x1b" not in text, text
    assert memif.client.uroce("top --interval 1").stdout.count("workers busy") == 1


def test_top_on_a_terminal_ends_at_q_and_restores_the_screen(loop, build):
    top = loop.system.start("script -qec", f"{build.uroce} top --socket {loop.socket}", "/dev/null",
                            env={"TERM": "xterm"})
    top.wait_for_output("uroce0")
    top.write("q")
    assert re.search(r"\x1b\[\?1049h.*workers busy.*\x1b\[\?1049l", top.wait().stdout, re.DOTALL)


@pytest.mark.parametrize("command", ["status --pid x", "top --interval 0", "top --count -1"])
def test_a_bad_number_is_refused(lab, build, command):
    process = lab.user.run(build.uroce, *command.split(), check=False)
    assert process.returncode == 2 and "takes a whole number from 1" in process.stderr


@pytest.mark.parametrize("level, lines", [
    ("error", []), ("debug", ["debug: ibv_devinfo", "uroce0: impairment", "debug: ibv_devinfo"])])
def test_the_log_level_chooses_the_lines(lab, level, lines):
    host = lab.loop("--log-level", level)
    host.run("ibv_devinfo")
    host.uroce("impair loss=1%")
    host.stop()
    found = re.findall(r"^uroced: (\w+: \w+)", host.daemon.stderr, re.MULTILINE)
    assert sorted(found) == sorted(lines)
