# SPDX-License-Identifier: BSD-3-Clause
"""Open MPI on two hosts that are network namespaces."""
from .lab import Lab
from .network import Namespace
from .process import Process, System


def mpirun(lab: Lab, here: Namespace, there: Namespace, *arguments: object) -> Process:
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
