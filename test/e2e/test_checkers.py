# SPDX-License-Identifier: BSD-3-Clause
"""A user's program under sanitizers and valgrind, which must find its mistakes and no more."""
import shutil

import pytest

from harness.build import SOURCE
from harness.in_process import InProcessHost

pytestmark = pytest.mark.unsanitized

VALGRIND = ("valgrind -q --error-exitcode=9 --leak-check=full --show-leak-kinds=definite "
            "--errors-for-leak-kinds=definite")
ARRIVED = "all bytes arrived\n"


@pytest.fixture(params=["daemon", "in_process"])
def host(request, lab):
    return lab.loop() if request.param == "daemon" else InProcessHost(lab, lab.user, "")


@pytest.fixture(scope="module", params=["gcc", "clang"])
def sanitized(request, module_lab):
    """gcc links the runtime as a library, and clang into the program."""
    for name in "checked.c", "cm_steps.h":
        shutil.copy(SOURCE / "test/e2e/programs" / name, module_lab.dir)
    for sanitizer in "address", "thread":
        module_lab.user.run(request.param, f"-fsanitize={sanitizer}", "checked.c", "-lrdmacm",
                            "-libverbs", "-o", f"{request.param}-{sanitizer}")
    return lambda sanitizer: module_lab.dir / f"{request.param}-{sanitizer}"


def test_asan(host, sanitized):
    process = host.run(sanitized("address"))
    assert (process.stdout, process.stderr) == (ARRIVED, "")


def test_tsan(loop, sanitized):
    process = loop.run(sanitized("thread"))
    assert (process.stdout, process.stderr) == (ARRIVED, "")


def test_asan_starts_with_the_users_options_and_finds_an_overflow(lab, loop, sanitized):
    process = loop.run("env ASAN_OPTIONS=exitcode=9:symbolize=0", sanitized("address"), "wrong",
                       check=False)
    assert process.returncode == 9 and "heap-buffer-overflow" in process.stderr
    lab.forget(process)


def test_valgrind(host, build):
    process = host.run(VALGRIND, build.program("checked"), timeout=300)
    assert (process.stdout, process.stderr) == (ARRIVED, "")


def test_valgrind_still_finds_mistakes(loop, build):
    process = loop.run(VALGRIND, build.program("checked"), "wrong", check=False)
    assert "Invalid read" in process.stderr and "uninitialised value" in process.stderr
