# SPDX-License-Identifier: BSD-3-Clause
"""The bundle needs only glibc, and what it carries stays apart from a program's own libraries."""
import re
import subprocess
import sys

import pytest

from harness.build import SOURCE

pytestmark = [pytest.mark.long, pytest.mark.unsanitized]

GLIBC = r"/(ld-linux\S*|lib(c|m|resolv))\.so"
# A program's own jansson and libevent, of versions that the engine could not use.
STRANGER = "".join(f"void {name}(void) {{ __builtin_trap(); }}"
                   for name in ("json_object", "event_new", "event_base_new_with_config"))


@pytest.fixture(scope="module")
def bundle(module_lab, build):
    archive = module_lab.dir / "uroce.tar.gz"
    subprocess.run([sys.executable, SOURCE / "config/bundle.py", build.tree, archive], check=True)
    module_lab.user.run("tar -xf", archive)
    return module_lab.dir / "uroce"


def test_it_takes_only_glibc_from_the_machine(lab, bundle):
    files = [*bundle.glob("bin/*"), *bundle.glob("libexec/uroce/*"), *bundle.rglob("*.so")]
    found = re.findall(r"=> (.*)", lab.user.run("ldd", *files).stdout)
    assert found and [path for path in found
                      if not path.startswith(f"{bundle}/") and not re.search(GLIBC, path)] == []


def test_each_carried_package_has_its_licence(bundle):
    licences = bundle / "share/doc/uroce/licenses"
    packages = re.findall(r"(?m)^(\S+): ", (licences / "README").read_text())
    assert len(packages) == len(list(bundle.glob("lib/uroce/carried/*")))
    assert all((licences / name).stat().st_size for name in [*packages, "uroce"])


@pytest.mark.parametrize("engine", ["--port=loop", "--in-process"])
def test_it_is_blind_to_a_programs_libraries(lab, bundle, engine):
    stranger = lab.dir / "libjansson.so.4"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", stranger, f"-Wl,-soname,{stranger.name}"],
                   input=STRANGER, text=True, check=True, umask=0o022)
    program = lab.user.run(bundle / "bin/uroce", "run", engine, "--", "ibv_devinfo",
                           env={"LD_PRELOAD": stranger, "LD_LIBRARY_PATH": lab.dir})
    assert "PORT_ACTIVE" in program.stdout
