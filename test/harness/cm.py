# SPDX-License-Identifier: BSD-3-Clause
"""Programs that connect through rdma_cm, and checks that e2e and interop tests both make."""
import re
import signal

from .build import SOURCE, Build
from .capture import Capture
from .host import Host, Pair, UroceHost, free_port
from .network import Lan, Loss
from .process import Process

ATTRIBUTES = {name: 0x10 + index for index, name in enumerate(
    ["REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP", "SIDR_REQ", "SIDR_REP"])}

UDADDY_PORT = 7174
RPING = "rping -p {port} -C 5 -S 1500 -V -v"
PERFTEST = "-R -d {device} -p {port} -n 20 -F"
PERFTEST_ROW = r"^ \d+ +20 +\d"
# The server's command, the client's if it differs, and what the client must print.
PROGRAMS = {
    "rping": (f"{RPING} -s -a {{ip}}", f"{RPING} -c -a {{ip}}", "ping data: rdma-ping-4"),
    "rping-ipv6": (f"{RPING} -s -a {{ip6}}", f"{RPING} -c -a {{ip6}}", "ping data: rdma-ping-4"),
    "rping-own-qp": (f"{RPING} -q -s -a ::", f"{RPING} -q -c -a {{ip}}", "ping data: rdma-ping-4"),
    "ucmatose": ("ucmatose -p {port} -c 3 -m", "ucmatose -p {port} -c 3 -m -s {ip}",
                 "return status 0"),
    "udaddy": ("udaddy -c 2", "udaddy -c 2 -s {ip}", "return status 0"),
    "rdma_client": ("rdma_server -p {port}", "rdma_client -p {port} -s {ip}", "end 0"),
    "ib_send_lat": (f"ib_send_lat {PERFTEST}", None, PERFTEST_ROW),
    "ib_write_bw": (f"ib_write_bw {PERFTEST} -s 10000", None, PERFTEST_ROW),
    "ib_read_bw": (f"ib_read_bw {PERFTEST} -s 10000", None, PERFTEST_ROW),
    "ib_atomic_lat": (f"ib_atomic_lat {PERFTEST}", None, PERFTEST_ROW),
}


def run_program(pair: Pair, name: str) -> None:
    server, client, result = PROGRAMS[name]
    _, caller = pair.run(server, client, cm=True,
                         port=UDADDY_PORT if name == "udaddy" else None)
    assert re.search(result, caller.stdout, re.MULTILINE), caller.report()


def run_qperf(pair: Pair) -> None:
    """Its server never ends, and its control connection needs the kernel to have the address."""
    server, client = pair.start("qperf -lp {port}",
                                "qperf {ip} -lp {port} -cm1 -t 1 -m 4096 rc_lat rc_rdma_write_bw")
    assert re.findall(r"(latency|bw) += +[1-9]", client.wait().stdout) == ["latency", "bw"]
    server.stop()


def check_transcript(host: Host, build: Build) -> None:
    """The file holds what Linux 6.12 printed."""
    printed = host.run(build.program("cm_transcript"), host.ip, "192.0.2.77").stdout
    assert printed == (SOURCE / "test/e2e/cm_transcript.txt").read_text()


def start_peers(pair: Pair, build: Build, server: str, client: str, *arguments: object,
                address: str = "{ip}") -> tuple[Process, Process]:
    """Starts cm_peer in these two modes."""
    peer = build.program("cm_peer")
    return pair.start([peer, server, address, "{port}", *arguments],
                      [peer, client, address, "{port}", *arguments], cm=True)


def run_peers(pair: Pair, build: Build, server: str, client: str, *arguments: object,
              address: str = "{ip}") -> None:
    for process in reversed(start_peers(pair, build, server, client, *arguments, address=address)):
        process.wait()


def call_in_vain(host: Host, build: Build, ip: str, port: int = 0, mode: str = "call") -> str:
    """The event and status that end an attempt to connect."""
    caller = host.run(build.program("cm_peer"), mode, ip, port or free_port(), 1, check=False,
                      timeout=150)
    match = re.search(r"RDMA_CM_EVENT_(\w+), status (-?\d+)", caller.stderr)
    assert match, caller.report()
    return " ".join(match.groups())


def lose(lan: Lan, message: str) -> Loss:
    """Drops the first MAD of a kind. Its attribute ID follows UDP, BTH, DETH and 16 more bytes."""
    return lan.drop(f"@th,104,24 1 @th,352,16 {ATTRIBUTES[message]}", first=1)


def check_death(pair: Pair, build: Build, victim: int) -> None:
    """Kills one of two connected programs. The other must hear of it, and end well."""
    ends = start_peers(pair, build, "hold", "stay")
    for end in ends:
        end.wait_for_output("connected")
    ends[victim].stop(signal.SIGKILL)
    ends[1 - victim].wait(timeout=20)


def decoded_messages(capture: Capture, sender: UroceHost) -> set[str]:
    """The kinds of MAD that a host sent. tshark must find no fault with any of its frames."""
    own = f"udp.dstport == 4791 && eth.src == {sender.device()['mac']}"
    rows = capture.fields("infiniband.bth.opcode", "infiniband.mad.attributeid", "_ws.malformed",
                          "_ws.expert.message", where=own)
    for opcode, _, malformed, remark in rows:
        # RoCE has the ICRC in place of a UDP checksum, over IPv6 too.
        assert opcode and not malformed and remark in ("", "Illegal checksum value (0)"), rows
    seen = {int(attribute, 0) for _, attribute, _, _ in rows if attribute}
    return {name for name, attribute in ATTRIBUTES.items() if attribute in seen}
