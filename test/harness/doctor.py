# SPDX-License-Identifier: BSD-3-Clause
"""Running `uroce doctor`, and reading what it prints."""
import re
from pathlib import Path
from typing import Optional

from .build import Build
from .process import Process, Runner


def start(system: Runner, build: Build, arguments: str = "", socket: object = "none.sock",
          uroce: Optional[Path] = None) -> Process:
    env = {**build.environment(build.uroce), "UROCE_SOCKET": socket}
    return system.start(uroce or build.uroce, "doctor", *arguments.split(), env=env)


def findings(process: Process, verdict: str = "FAIL") -> dict[str, str]:
    """Each check with that verdict, and its text. A failure must have a cure and set the status."""
    output = process.wait(check=False).stdout
    rows = re.findall(r"^  (ok|note|FAIL) +(.{11}) (.*(?:\n +-> .*)?)", output, re.MULTILINE)
    failures = [text for word, _, text in rows if word == "FAIL"]
    assert rows and all("->" in text for text in failures), process.report()
    assert process.returncode == bool(failures)
    return {check.strip(): text for word, check, text in rows if word == verdict}


def assert_fails(process: Process, check: str, text: str) -> None:
    failed = findings(process)
    assert list(failed) == [check] and text in failed[check], process.stdout
