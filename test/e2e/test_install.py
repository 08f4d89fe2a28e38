# SPDX-License-Identifier: BSD-3-Clause
"""An installed tree stands alone."""
import random
import re
import shutil
import subprocess
from copy import copy

import pytest

from harness import Pair, UroceHost
from harness.build import SOURCE, introspect
from harness.in_process import serve_from_dpdk
from harness.manual import broken_links
from harness.standard import run_standard

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def prefix(module_lab, build):
    """Installed, and then moved."""
    staging = module_lab.dir / "staging"
    subprocess.run(["meson", "install", "--quiet", "--no-rebuild", "-C", build.tree,
                    "--destdir", staging], check=True, umask=0o022)
    configured = next(option["value"] for option in introspect(build.tree, "buildoptions")
                      if option["name"] == "prefix")
    return (staging / configured.lstrip("/")).rename(module_lab.dir / "prefix")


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


def test_the_installed_tree_replays_a_capture(lab, prefix):
    capture = shutil.copy(SOURCE / "pcaps/softroce/rc-send.pcap", lab.dir)
    assert lab.user.run(prefix / "bin/uroce", "replay", capture).stdout.count(": agrees") == 2


def test_only_our_own_names_are_on_the_search_paths(prefix):
    """rdma-core's libraries and headers must stay the ones that other programs find."""
    libraries = next(prefix.rglob("liburoce.so")).parent
    for folder in libraries, prefix / "include":
        assert all("uroce" in path.name or path.name == "pkgconfig" for path in folder.iterdir())


def test_the_manual_and_the_completion_are_installed(prefix):
    share = prefix / "share"
    assert {page.name for page in share.glob("man/man?/*")} == {
        source.stem for source in SOURCE.glob("doc/man/*.scd")}
    assert (share / "doc/uroce/getting-started.md").exists()
    for name in "uroce", "uroced":
        assert "complete -F" in (share / "bash-completion/completions" / name).read_text()


def test_the_installed_manual_links_only_to_itself(prefix):
    manual = prefix / "share/doc/uroce"
    assert {page.name for page in manual.glob("*.md")} == {
        page.name for page in SOURCE.glob("doc/*.md")}
    assert broken_links(manual.glob("*.md"), manual) == []


def build_examples(lab, prefix, package_name, *names):
    package = next(prefix.rglob(f"{package_name}.pc"))
    # As after a move. --define-variable would move DPDK too.
    package.write_text(re.sub("(?m)^prefix=.*", f"prefix={prefix}", package.read_text()))
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", package], text=True)
    for name in names:
        subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", "-o", lab.dir / name,
                        prefix / f"share/doc/uroce/examples/{name}.c", *flags.split(),
                        f"-Wl,-rpath,{package.parents[1]}"], check=True, umask=0o022)


def test_the_installed_tree_has_an_engine_for_programs(lab, prefix):
    program = lab.user.run(prefix / "bin/uroce", "run", "--in-process", "--", "ibv_devices")
    assert "uroce0" in program.stdout


@pytest.mark.root
def test_the_dpdk_example_builds_and_serves_a_daemon(lab, prefix, lan):
    build_examples(lab, prefix, "uroce-dpdk", "dpdk_server", "write_client")
    serve_from_dpdk(lan, "./dpdk_server", "./write_client")


def test_the_examples_build_with_pkg_config_and_run(lab, prefix, memif):
    build_examples(lab, prefix, "uroce", "write_server", "write_client", "am_server", "am_client")

    server, _ = memif.run("./write_server {port}", "./write_client {ip6} {port} 'a b\x1b'", cm=True)
    assert server.stdout == "a b?\n"

    port = lab.free_port()
    server = memif.server.start("./am_server", port)
    memif.server.wait_for_listener(server, port, cm=True)
    for name, size in ("empty", 0), ("eager", 1000), ("rendezvous", 2**20):
        content = random.Random(size).randbytes(size)
        (lab.dir / name).write_bytes(content)
        (lab.dir / name).chmod(0o644)
        memif.client.run("./am_client", memif.server.ip, port, name)
        server.wait_for_output(f"^{name}: {size} bytes, sum {sum(content)}$")
