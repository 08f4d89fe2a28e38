# SPDX-License-Identifier: BSD-3-Clause
"""Programs as people write them, each over uroce and over TCP: an epoll server, and MPI."""
from functools import partial

from harness import Lab, Pair
from harness.mpi import mpirun_on_two_hosts
from harness.process import words

from .rounds import Contender, Row, Sweep
from .tcp import message_count
from .veth import CLIENT, Link, veth_pair

CLIENTS = 50
UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS="
UCX_OVER_TCP = f"{UCX}tcp,self -x UCX_NET_DEVICES=eth0"
OWN_TCP = "--mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include eth0"


def echo(lab: Lab, seconds: int, over: str) -> dict[str, float]:
    host = lab.loop()
    command = f"{lab.build.program('echo_bench')} {over} {{port}} {1000 * seconds} {CLIENTS}"
    rate, longest = map(float, Pair(host, host).run(command)[1].stdout.split())
    return {"k/s": rate / 1000, "ms": longest / 1000}


def allreduce_us(lab: Lab, seconds: int, size: int, options: str, uroce: bool = False) -> float:
    here, there = veth_pair(lab, Link())
    prefix = f"{lab.build.uroce} run --in-process --port udp:eth0 --" if uroce else ""
    job = mpirun_on_two_hosts(
        lab, here, there, "--host", f"{here.name},{CLIENT}", *words(f"{options} {prefix}"),
        lab.build.program("allreduce_bench"), size, message_count(seconds, size))
    return float(job.stdout.split()[-1])


def allreduce(size: int, label: str) -> list[Row]:
    def contender(over: str, options: str, uroce: bool = False) -> Contender:
        return Contender(f"Allreduce of {label}, {over}", allreduce_us, size=size, options=options,
                         uroce=uroce)

    ours = contender("in process on udp", f"{UCX}rc_verbs,ud_verbs,self", uroce=True)
    return [Row("mpi", "us", ours, [contender("UCX over TCP", UCX_OVER_TCP)], at_most=1),
            Row("mpi", "us", ours, [contender("Open MPI's own TCP", OWN_TCP)])]


def echo_row(unit: str, what: str, **bound: float) -> Row:
    ours, theirs = (Contender(f"{what}, {CLIENTS} clients, {name}", sweep.take, key=unit)
                    for name, sweep in ECHO.items())
    return Row("events", unit, ours, [theirs], bound.get("at_least"), bound.get("at_most"))


ECHO = {"loop": Sweep(partial(echo, over="rdma")), "loopback TCP": Sweep(partial(echo, over="tcp"))}
ROWS = [
    echo_row("k/s", "An epoll server's replies", at_least=0.8),
    echo_row("ms", "Its longest wait", at_most=3),
    *allreduce(8, "8 B"),
    *allreduce(1 << 20, "1 MiB"),
]
