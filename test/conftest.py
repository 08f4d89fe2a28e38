# SPDX-License-Identifier: BSD-3-Clause
"""The fixtures that e2e and interop tests share."""
import os
import signal
from contextlib import closing

import pytest

from harness import Build, Lab, Pair, SoftRoce, Unavailable
from harness.build import BUILD_TREE, sanitizers
from harness.network import require_root
from harness.softroce import Guest

IN_CI = os.environ.get("CI") == "true"
open_labs = []


def pytest_configure():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Under nohup or in the background these are ignored, and every program would inherit that.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("root"):
        require_root()


@pytest.hookimpl(trylast=True)
def pytest_runtest_call():
    for lab in open_labs:
        lab.check()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(Unavailable) and not IN_CI:
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], str(call.excinfo.value))
    elif report.failed:
        report.sections += [("processes", lab.report()) for lab in open_labs]


def pytest_collection_modifyitems(config, items):
    unwanted = [item for item in items if item.get_closest_marker("unsanitized")]
    if unwanted and sanitizers(BUILD_TREE):
        config.hook.pytest_deselected(items=unwanted)
        items[:] = [item for item in items if item not in unwanted]


@pytest.fixture(scope="session")
def build():
    with closing(Build(BUILD_TREE)) as build:
        yield build


def open_lab(build):
    open_labs.append(lab := Lab(build))
    yield lab
    open_labs.remove(lab)
    lab.close()


@pytest.fixture
def lab(build):
    """Makes hosts and networks that last for one test."""
    yield from open_lab(build)


@pytest.fixture(scope="module")
def module_lab(build):
    """The same, for fixtures that a file's tests share."""
    yield from open_lab(build)


@pytest.fixture
def loop(lab):
    return lab.loop()


@pytest.fixture
def memif(lab):
    return lab.memif()


@pytest.fixture
def lan(request, lab):
    """Its hosts are on af_packet, unless the test gives it another port as a parameter."""
    return lab.lan(port=getattr(request, "param", "af_packet"))


@pytest.fixture
def af_packet(lan):
    return Pair(*lan.hosts(2))


@pytest.fixture
def udp(lan):
    return Pair(*lan.hosts(2, port="udp"))


@pytest.fixture
def nic(lab):
    return lab.nic()


@pytest.fixture(params=["memif", "af_packet", "udp", pytest.param("nic", marks=pytest.mark.long)])
def pair(request):
    """Two uroce hosts, on each kind of link in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def guest(build):
    """Booted once. For a LAN other than `lan`, use SoftRoce(guest, other)."""
    guest = Guest(build)
    yield guest
    guest.lab.close()


@pytest.fixture
def softroce(guest, lan):
    return SoftRoce(guest, lan)


@pytest.fixture(params=["uroce_serves", "rxe_serves"])
def mixed_pair(request, softroce, lan):
    """A uroce host and Soft-RoCE, with each as the server in turn."""
    pair = Pair(lan.host(), softroce)
    return pair if request.param == "uroce_serves" else pair.swapped()
