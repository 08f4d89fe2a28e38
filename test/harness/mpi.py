# SPDX-License-Identifier: BSD-3-Clause
"""MPI jobs: on one host with no options and no daemon, or on two network namespaces."""
import json
import os
from pathlib import Path

from .lab import Lab
from .network import Namespace
from .process import Command, Environment, Process, System, words

ORDERS = ["mpirun uroce", "uroce mpirun"]
ALLREDUCE_BYTES = 4 << 20  # what allreduce.c moves at the least


def bytes_of_job(lab: Lab, order: str, mpirun: Command, allreduce: Path,
                 env: Environment = None) -> int:
    """Runs allreduce.c with the two commands in that order, and says what the device received."""
    user = lab.namespace().unprivileged() if os.geteuid() == 0 else lab.user
    env = {"XDG_RUNTIME_DIR": lab.dir, **(env or {})}
    commands = {"mpirun": words(mpirun, ["-n", 2]), "uroce": words([lab.build.uroce, "run", "--"])}
    # This keeps the shared daemon, and its counters, beyond the job.
    holder = user.start(commands["uroce"], "sh", "-c", "echo holding; read -r _", env=env)
    holder.wait_for_output("holding")

    job = user.run([word for name in order.split() for word in commands[name]], allreduce, env=env)
    assert sorted(job.stdout.splitlines()) == [f"rank {n} of 2: all sums right" for n in (0, 1)], \
        job.report()
    status = json.loads(user.run(lab.build.uroce, "status", "--json", env=env).stdout)
    return int(status["devices"][0]["counters"]["rx_bytes"])


def mpirun_on_two_hosts(lab: Lab, here: Namespace, there: Namespace,
                        *arguments: object) -> Process:
    def host(node: Namespace) -> System:
        return System(lab, node.name, enter=[*node.prefix, "unshare", "--uts", "sh", "-c",
                                             'hostname $0; exec "$@"', node.name])

    # In place of ssh, which would need root: the other host runs what comes through a pipe.
    pipe, agent = lab.dir / "pipe", lab.dir / "agent"
    lab.user.run("mkfifo", pipe)
    agent.write_text(f'#!/bin/sh\nshift; echo "$*" >{pipe}\n')
    agent.chmod(0o755)
    host(there).start("sh", pipe)
    return host(here).run(
        "mpirun --leave-session-attached --bind-to none --mca routed direct --mca plm_rsh_agent",
        agent, *arguments, timeout=120)
