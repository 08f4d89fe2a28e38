# SPDX-License-Identifier: BSD-3-Clause
"""conda-forge's programs, which have an rdma-core in their run path. `./dev conda` runs this.

Most of them can fall back on TCP or shared memory without a word, so the tests read our counters.
"""
import os
import re
import shutil
import subprocess
from functools import cache

import pytest

from harness import Pair
from harness.build import SOURCE
from harness.exports import check_exports
from harness.marks import no_system_daemon
from harness.mpi import ALLREDUCE_BYTES, ORDERS, bytes_of_job
from harness.standard import moving

pytestmark = pytest.mark.unsanitized

# With none named: the newest, and one for each earlier version of the private interface.
RELEASES = os.environ.get("UROCE_RDMA_CORE", "").split() or ["53", "57", "59", "64", "newest"]
SIZE, ITERATIONS = 65536, 20


@cache
def install(build, *packages):
    prefix = build.scratch / re.sub(r"\W", "_", "_".join(packages))
    subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", prefix,
                    "--override-channels", "--channel", "conda-forge", *packages],
                   check=True, umask=0o022)
    return prefix


@pytest.fixture(scope="module", params=RELEASES)
def prefix(request, build):
    release = "rdma-core" if request.param == "newest" else f"rdma-core={request.param}"
    return install(build, release, "ucx", "libfabric", "openmpi")


@pytest.fixture(params=["loop", "udp"])
def hosts(request):
    found = request.getfixturevalue(request.param)
    return Pair(found, found) if request.param == "loop" else found


def compile_allreduce(lab, prefix):
    lab.user.run("cc -o allreduce", shutil.copy(SOURCE / "test/e2e/programs/allreduce.c", lab.dir),
                 f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lmpi")
    return lab.dir / "allreduce"


def test_we_export_all_that_it_does(build, prefix):
    check_exports(build, prefix / "lib")


def test_ibv_devinfo(loop, prefix):
    process = loop.run(prefix / "bin/ibv_devinfo", "-v")
    assert "::ffff:127.0.0.1, RoCE v2" in process.stdout and not process.stderr


def test_ibv_rc_pingpong(hosts, prefix):
    with moving(hosts, 2 * ITERATIONS * SIZE):
        server, _ = hosts.run(
            f"{prefix}/bin/ibv_rc_pingpong -g 1 -c -p {{port}} -s {SIZE} -n {ITERATIONS}")
    assert "invalid data" not in server.stdout


def test_rping(hosts, prefix):
    command = f"{prefix}/bin/rping -a {{ip}} -p {{port}} -V -S 4096 -C {ITERATIONS}"
    with moving(hosts, 2 * ITERATIONS * 4096):
        hosts.run(f"{command} -s", f"{command} -c", cm=True)


@pytest.mark.parametrize("test", ["tag_bw", "ucp_put_bw", "ucp_get"])
def test_ucx(hosts, prefix, test):
    command = f"{prefix}/bin/ucx_perftest -p {{port}}"
    with moving(hosts, ITERATIONS * SIZE):
        ends = hosts.run(command, f"{command} {{ip}} -t {test} -s {SIZE} -n {ITERATIONS} -w 2")
    for end in ends:
        assert not re.search(r"UCX +(WARN|ERROR)", end.stdout + end.stderr), end.report()


@pytest.mark.parametrize("endpoint", ["msg", "rdm"])
def test_libfabric(hosts, prefix, endpoint):
    """conda-forge ships only the library, so the program is Debian's."""
    library = prefix / "lib/libfabric.so.1"
    command = f"fi_pingpong -p verbs -e {endpoint} -S {SIZE} -I {ITERATIONS} -c"
    assert library.exists()
    with moving(hosts, 2 * ITERATIONS * SIZE):
        hosts.run(f"{command} -B {{port}}", f"{command} -P {{port}} {{ip}}",
                  env={"LD_PRELOAD": library})


@no_system_daemon
@pytest.mark.parametrize("order", ORDERS)
def test_open_mpi(lab, prefix, order):
    mpirun = f"{prefix}/bin/mpirun --oversubscribe"
    assert bytes_of_job(lab, order, mpirun, compile_allreduce(lab, prefix)) > ALLREDUCE_BYTES


@no_system_daemon
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("netmod", ["ucx", "ofi"])
def test_mpich(lab, build, netmod, order):
    """This build has both, where others have one."""
    prefix = install(build, "mpich")
    assert bytes_of_job(lab, order, prefix / "bin/mpirun", compile_allreduce(lab, prefix),
                        env={"MPIR_CVAR_CH4_NETMOD": netmod}) > ALLREDUCE_BYTES
