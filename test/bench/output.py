# SPDX-License-Identifier: BSD-3-Clause
"""Reading other programs' figures."""
import re

from harness import Process


def last_numbers(process: Process) -> list[float]:
    """The last line of output that holds nothing but numbers."""
    lines = re.findall(r"^[ \t]*\d[\d., \t]+$", process.stdout, re.MULTILINE)
    assert lines, process.report()
    return [float(number) for number in lines[-1].replace(",", " ").split()]
