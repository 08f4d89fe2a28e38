# SPDX-License-Identifier: BSD-3-Clause
"""Hosts, networks and processes for the tests and benchmarks. doc/testing.md has examples."""
from .build import Build
from .capture import Capture
from .host import TWO_WORKERS, Host, Pair, SharedHost, UroceHost
from .lab import Lab
from .network import Lan, Namespace
from .process import Process, Runner, System, Unavailable, wait_until
from .softroce import SoftRoce

__all__ = ["Build", "Capture", "Host", "Lab", "Lan", "Namespace", "Pair", "Process", "Runner",
           "SharedHost", "SoftRoce", "System", "TWO_WORKERS", "Unavailable", "UroceHost",
           "wait_until"]
