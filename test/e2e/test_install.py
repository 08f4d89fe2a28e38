# SPDX-License-Identifier: BSD-3-Clause
"""An installed tree stands alone."""
import subprocess
from copy import copy

import pytest

from harness import Pair, UroceHost
from harness.build import SOURCE, introspect
from harness.standard import run_standard

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def prefix(lab, build):
    """Installed, and then moved."""
    staging = lab.dir / "staging"
    subprocess.run(["meson", "install", "--quiet", "--no-rebuild", "-C", build.tree,
                    "--destdir", staging], check=True, umask=0o022)
    configured = next(option["value"] for option in introspect(build.tree, "buildoptions")
                      if option["name"] == "prefix")
    return (staging / configured.lstrip("/")).rename(lab.dir / "prefix")


def run_pingpong(lab, prefix, system):
    installed = copy(lab.build)
    installed.uroced, installed.uroce = (next(prefix.glob(f"*bin/{name}"))
                                         for name in ("uroced", "uroce"))
    host = UroceHost(installed, system, [], "127.0.0.1", "::1", "127.0.0.1")
    lab.hosts.append(host.wait_ready())
    run_standard(Pair(host, host), "ibv_rc_pingpong")
    return host


def test_the_installed_tree_uses_its_own_libraries(lab, prefix):
    host = run_pingpong(lab, prefix, lab.user)
    mapped = {line.split()[-1] for line in host.run("cat /proc/self/maps").stdout.splitlines()}
    ours = [path for path in mapped if "libibverbs" in path or "uroce" in path]
    assert ours and all(path.startswith(f"{prefix}/") for path in ours)


@pytest.mark.root
def test_it_runs_with_the_checkout_and_the_build_tree_gone(lab, build, prefix):
    namespace = lab.namespace()
    for folder in build.dir, build.tree, SOURCE:
        namespace.run("mount -t tmpfs gone", folder)
    assert namespace.run("ls -A", SOURCE).stdout == ""
    run_pingpong(lab, prefix, namespace.unprivileged())
