# SPDX-License-Identifier: BSD-3-Clause
"""The log says why a verb was refused or a QP gets nowhere, to the user whose program it is."""
import re
import signal
from fnmatch import fnmatchcase

import pytest

from harness import Pair, wait_until
from harness.marks import no_system_daemon
from harness.process import words

VERBS = [
    "ibv_modify_qp failed with EINVAL: QP * from RESET to INIT: "
    "the mask lacks IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX",
    "ibv_modify_qp failed with EINVAL: * the mask must not have IBV_QP_DEST_QPN",
    "ibv_modify_qp failed with EINVAL: QP * from RESET to RTS: there is no such transition*",
    "ibv_post_send failed with EINVAL: QP * has not been moved to RTS",
    "ibv_post_recv failed with EINVAL: the QP is in RESET*",
    "ibv_post_send failed with EINVAL: 4096 bytes are inline, and max_inline_data is *",
    "ibv_reg_mr failed with EINVAL: remote writes and atomics need IBV_ACCESS_LOCAL_WRITE too",
    "ibv_reg_mr failed with EFAULT: the 1 bytes at 0 are not all mapped*",
    "ibv_create_cq failed with EINVAL: cqe must be from 1 to *, not 0",
    "ibv_destroy_cq failed with EBUSY: a QP *",
    "a verb failed with EIO: its device was opened before a fork*",
]
PROBES = ["ibv_create_qp failed with EINVAL: max_inline_data is 1048576, *",
          "ibv_reg_dmabuf_mr failed with EOPNOTSUPP: *"]


@pytest.fixture
def start(lab, build):
    def start(options, *arguments):
        return lab.user.start(build.uroce, "run", *words(options), "--",
                              build.program("verbs_mistakes"), *arguments,
                              env={**build.environment("sh"), "XDG_RUNTIME_DIR": lab.dir})
    return start


def assert_lines(log, prefix, patterns):
    lines = re.sub(r"verbs_mistakes \(pid \d+\): ", "", log).splitlines()
    assert len(lines) == len(patterns), log
    for line, pattern in zip(lines, patterns):
        assert fnmatchcase(line, prefix + pattern)


@pytest.mark.parametrize("options", ["--port loop", "--in-process"])
def test_each_refused_verb_gives_its_reason_once(start, options):
    assert_lines(start(options, "verbs").wait().stderr, "uroce: warning: ", VERBS)


def test_a_running_daemon_tells_both_its_log_and_the_user(loop, start):
    process = start(f"--socket {loop.socket}", "verbs").wait()
    wait_until(lambda: "before a fork" in process.stderr, "the last line")
    assert_lines(process.stderr, "uroce: warning: ", VERBS)
    assert_lines(loop.daemon.stderr, "uroced: warning: ", VERBS)


@no_system_daemon
def test_on_a_shared_daemon_only_the_culprit_hears(lab, build, start):
    first = lab.user.start(build.uroce, "run", "sh", "-c", "echo started; cat",
                           env={**build.environment("sh"), "XDG_RUNTIME_DIR": lab.dir})
    first.wait_for_output("started")
    assert_lines(start("", "verbs").wait().stderr, "uroce: warning: ", VERBS)
    first.close_stdin()
    assert first.wait().stderr == ""


def test_the_log_level_can_silence_them(start):
    assert start("--log-level error", "verbs").wait().stderr == ""


def test_rdma_cm_gives_reasons_too(start):
    assert_lines(start("--port loop", "cm").wait().stderr, "uroce: warning: ", [
        "rdma_create_qp_ex failed with EINVAL: the id has no device yet*",
        "rdma_connect failed with EINVAL: the id must have just resolved its route, but it is new",
        "rdma_connect failed with EINVAL: private_data_len is 57, and the limit 56"])


@pytest.mark.parametrize("options", ["--port loop", "--in-process"])
def test_probes_show_only_if_the_program_fails(start, options):
    assert start(options, "probe").wait().stderr == ""
    assert_lines(start(options, "probe", "fail").wait(check=False).stderr, "uroce: note: ", PROBES)


@pytest.mark.parametrize("mistake, patterns", [
    ("qpn", ["* failed: * wrong QP number: dest_qp_num is *, but it is QP {1} that is *"]),
    ("rtr", ["* failed: * QP {1} is in RESET"]),
    ("psn", ["wrong PSN: QP {0} has the sq_psn 77, but QP {1} the rq_psn 0",
             "* failed: * wrong PSN: QP {0} has the sq_psn 77, but QP {1} the rq_psn 0"]),
])
def test_a_mistake_between_two_of_our_qps_is_named(start, mistake, patterns):
    process = start("--port loop", mistake).wait()
    assert_lines(process.stderr, "uroce: warning: ",
                 [pattern.format(*process.stdout.split()) for pattern in patterns])


def test_endless_rnr_says_so_and_goes_on(start):
    process = start("--port loop", "late")
    process.wait_for_output("is stuck")
    process.close_stdin()
    assert_lines(process.wait().stderr, "uroce: warning: ",
                 ["* is stuck: SEND of 1 bytes (wr_id 5) has had RNR NAKs for 3 s*"])


def test_a_clean_disconnect_is_no_error(loop):
    Pair(loop, loop).run("rping -s -a {ip} -p {port} -C 1", "rping -c -a {ip} -p {port} -C 1",
                         cm=True)
    assert (loop.counters()["qp_errors"], loop.daemon.stderr) == (0, "")


def test_a_daemon_that_stops_under_a_program_is_reported(loop):
    program = loop.start("sh -c 'echo started; cat'")
    program.wait_for_output("started")
    loop.daemon.send_signal(signal.SIGSTOP)
    program.wait_for_output(f"the daemon is stopped: `kill -CONT {loop.daemon.pid}`")
