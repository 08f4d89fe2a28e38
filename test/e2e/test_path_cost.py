# SPDX-License-Identifier: BSD-3-Clause
"""Instructions for one data packet, at both ends together, as callgrind counts them."""
import platform
import re

import pytest

from harness import Unavailable

# With Debian 12's GCC on x86-64, in the order in which path_cost runs them. Valgrind hides
# VPCLMULQDQ, so the ICRC is ISA-L's on every processor. After a change for the better, lower them.
INSTRUCTIONS = {"write-64": 2159, "send-64": 2397, "write-64k": 5554, "send-64k": 5599,
                "read-64k": 5701}
TOLERANCE = 0.1
BURSTS, BURST = 20, 32


@pytest.mark.unsanitized
def test_no_path_has_grown_dearer(lab, build):
    compilers = lab.user.run("readelf -p .comment", build.program("path_cost")).stdout
    if platform.machine() != "x86_64" or not re.search(r"GCC: \(.*\) 12\.", compilers):
        raise Unavailable("the instruction counts are those of GCC 12 on x86-64")
    lab.user.run("valgrind --tool=callgrind --callgrind-out-file=counts --toggle-collect=stage_* "
                 "--dump-after=measure", build.program("path_cost"), BURSTS)
    counted = {}
    for number, path in enumerate(INSTRUCTIONS, 1):
        total = re.search(r"^totals: (\d+)", (lab.dir / f"counts.{number}").read_text(), re.M)
        counted[path] = round(int(total[1]) / (BURSTS * BURST))
    assert counted == pytest.approx(INSTRUCTIONS, rel=TOLERANCE)
