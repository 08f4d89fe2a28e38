# SPDX-License-Identifier: BSD-3-Clause
"""Comparing what our libraries export with a release of rdma-core."""
import re
import subprocess
from pathlib import Path

from .build import Build


def public_functions(library: Path) -> set[str]:
    """Each as NAME@@VERSION. The versions that are not the default are older than rdma-core 44."""
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    return set(re.findall(r" (\w+@@(?!IBVERBS_PRIVATE)\S+)", listing))


def check_exports(build: Build, folder: Path) -> None:
    """Each of our libraries must have all that its namesake in `folder` has."""
    compared = [ours for ours in build.dir.glob("drivers/*/*.so.1")
                if (folder / ours.name).exists()]
    assert {"libibverbs.so.1", "librdmacm.so.1", "libmlx5.so.1"} <= {ours.name for ours in compared}
    for ours in compared:
        theirs = public_functions(folder / ours.name)
        assert theirs, f"{folder / ours.name} shows no functions"
        missing = theirs - public_functions(ours)
        assert not missing, f"{ours.name} lacks {sorted(missing)}"
