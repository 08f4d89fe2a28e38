# SPDX-License-Identifier: BSD-3-Clause
"""Each function takes one figure in a fresh lab, over about `seconds`."""
import json
import os
import re
import statistics
import time
from pathlib import Path

from harness import Lab, Namespace, Process
from harness.host import wait_for_tcp_listener
from harness.in_process import memif_pair

PAYLOAD, FULL_FRAME = 4096, 4154  # a WRITE's middle packet over IPv4
VETH_SERVER = "192.0.2.1"


def last_numbers(process: Process) -> list[float]:
    """The last line of output that holds nothing but numbers."""
    lines = re.findall(r"^[ \t]*\d[\d., \t]+$", process.stdout, re.MULTILINE)
    assert lines, process.report()
    return [float(number) for number in lines[-1].replace(",", " ").split()]


def perftest(lab: Lab, seconds: int, command: str, options: str = "",
             in_process: bool = False) -> list[float]:
    pair = memif_pair(lab, options) if in_process else lab.memif(options)
    _, client = pair.run(f"{command} -x 1 -F -D {seconds} -p {{port}}", timeout=seconds + 60)
    return last_numbers(client)


def uroce_gbps(lab: Lab, seconds: int, command: str, options: str = "",
               in_process: bool = False) -> float:
    _size, _count, _peak, average, _rate = perftest(lab, seconds, f"{command} --report_gbits",
                                                    options, in_process)
    return average


def uroce_latency_us(lab: Lab, seconds: int, command: str, in_process: bool = False) -> float:
    """The mean, one way: a median would hide the messages that wait for a time slice."""
    _size, _count, mean, _rate = perftest(lab, seconds, command, in_process=in_process)
    return mean


def idle_percent(lab: Lab, seconds: int) -> float:
    """Of one core, for a daemon whose memif link is up."""
    lab.memif()
    daemon = lab.hosts[0].daemon

    def cpu_ns() -> int:
        threads = Path(f"/proc/{daemon.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads)

    used, start = cpu_ns(), time.monotonic_ns()
    time.sleep(seconds)
    return 100 * (cpu_ns() - used) / (time.monotonic_ns() - start)


def crc_ns(lab: Lab, seconds: int, contender: str, size: int) -> float:
    return float(lab.user.run(lab.build.program("crc_bench"), contender, size).stdout)


def crc_gbps(lab: Lab, seconds: int, contender: str) -> float:
    return PAYLOAD * 8 / crc_ns(lab, seconds, contender, PAYLOAD)


def veth_pair(lab: Lab) -> tuple[Namespace, Namespace]:
    """Joined directly, with no bridge to pay for and with the kernel's offloads left on."""
    ends = lab.namespace(), lab.namespace()
    ends[0].ip(f"link add eth0 type veth peer name eth0 netns {ends[1].pid}")
    for number, end in enumerate(ends, 1):
        end.ip(f"address add 192.0.2.{number}/24 dev eth0", "link set eth0 up")
    for end in ends:
        end.wait_for_carrier("eth0")
    return ends


def over_veth(lab: Lab, server: str, client: str, seconds: int) -> Process:
    port = lab.free_port()
    server_end, client_end = veth_pair(lab)
    wait_for_tcp_listener(server_end.start(server, "-p", port), port)
    return client_end.run(client, "-p", port, timeout=10 * seconds + 60)


def iperf3_gbps(lab: Lab, seconds: int) -> float:
    client = over_veth(lab, "iperf3 -s -1", f"iperf3 -c {VETH_SERVER} -J -t {seconds}", seconds)
    return float(json.loads(client.stdout)["end"]["sum_received"]["bits_per_second"]) / 1e9


def ucx_tcp_us(lab: Lab, seconds: int, test: str, size: int, count: int) -> float:
    """The mean time for one message."""
    program = "env UCX_TLS=tcp UCX_NET_DEVICES=eth0 ucx_perftest"
    client = f"{program} {VETH_SERVER} -t {test} -s {size} -n {count} -w {count // 20} -f -v"
    _count, _median, _last_interval, mean, *_ = last_numbers(
        over_veth(lab, program, client, seconds))
    return mean


def ucx_tcp_gbps(lab: Lab, seconds: int, size: int) -> float:
    return size * 8 / ucx_tcp_us(lab, seconds, "ucp_am_bw", size, 20000 * seconds) / 1000


def ucx_tcp_latency_us(lab: Lab, seconds: int, size: int) -> float:
    return ucx_tcp_us(lab, seconds, "tag_lat", size, 40000 * seconds)


def testpmd_gbps(lab: Lab, seconds: int) -> float:
    """What the port alone carries with a core at each end, counted as 4 KiB payloads."""
    cpus = sorted(os.sched_getaffinity(0))

    def start(role: str, cpu: int, mode: str) -> Process:
        device = f"net_memif,role={role},socket={lab.dir}/link,socket-abstract=no,bsize=4352"
        return lab.user.start(
            f"dpdk-testpmd --lcores (0,1)@{cpu} --no-huge -m 512 --no-pci --no-shconf "
            f"--no-telemetry --vdev {device} -- --forward-mode={mode} --mbuf-size=4480 "
            f"--txpkts={FULL_FRAME} --total-num-mbufs=8192 --no-mlockall --stats-period=1",
            env={"XDG_RUNTIME_DIR": lab.dir})

    def busy_seconds() -> list[int]:
        """All but the first, during which the link came up."""
        rates = [int(rate) for rate in re.findall(r"Rx-bps: +([1-9]\d*)", receiver.stdout)][1:]
        return rates if len(rates) >= seconds else []

    receiver = start("server", cpus[0], "rxonly")
    receiver.wait_for((lab.dir / "link").exists, "testpmd's socket")
    start("client", cpus[-1], "txonly").wait_for_output(f"packet len={FULL_FRAME} ")
    rates = receiver.wait_for(busy_seconds, "testpmd's figures", timeout=seconds + 60)
    return statistics.fmean(rates) * PAYLOAD / FULL_FRAME / 1e9
