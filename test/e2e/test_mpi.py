# SPDX-License-Identifier: BSD-3-Clause
"""`uroce run` makes an MPI job use RDMA, unless the user has chosen otherwise."""
import pytest

from harness.marks import no_system_daemon
from harness.mpi import ALLREDUCE_BYTES, ORDERS, bytes_of_job

pytestmark = [pytest.mark.unsanitized, no_system_daemon]

MPIRUN = "mpirun.openmpi --oversubscribe"


@pytest.mark.parametrize("order", ORDERS)
def test_open_mpi_needs_no_flag(lab, build, order):
    assert bytes_of_job(lab, order, MPIRUN, build.program("allreduce")) > ALLREDUCE_BYTES


@pytest.mark.parametrize("order", ORDERS)
def test_a_flag_of_mpirun_wins(lab, build, order):
    assert bytes_of_job(lab, order, f"{MPIRUN} --mca pml ob1", build.program("allreduce")) == 0


def settings(runner, *command, env=None):
    return dict(line.split("=", 1) for line in runner.run(*command, "env", env=env).stdout.split())


def test_the_users_variables_and_files_win(lab, loop):
    ours = {"OMPI_MCA_pml", "OMPI_MCA_opal_common_ucx_devices", "UCX_TLS", "UCX_TCP_PUT_ENABLE"}
    (lab.dir / "ucx.conf").write_text("# UCX_TLS=all\nUCX_TLS_OTHER=1\n")
    assert ours <= settings(loop, []).keys()

    (lab.dir / "ucx.conf").write_text("UCX_TLS=all\n")
    (lab.dir / ".openmpi").mkdir()
    (lab.dir / ".openmpi/mca-params.conf").write_text("  pml = ob1\n")
    found = settings(loop, [], env={"OMPI_MCA_pml_ucx_devices": "mlx*", "MPIR_CVAR_NOLOCAL": 0})
    assert not ours & found.keys() and found["MPIR_CVAR_NOLOCAL"] == "0"


def test_a_rank_that_could_reach_no_other_is_left_alone(lab, build):
    private = [build.uroce, "run", "--port", "loop", "--"]
    assert "UCX_TLS" in settings(lab.user, private)
    assert "UCX_TLS" not in settings(lab.user, private, env={"PMIX_RANK": 0})
