# SPDX-License-Identifier: BSD-3-Clause
"""A copy of what was built, which any user can read and a rebuild can't disturb."""
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Optional

from .process import Janitor

SOURCE = Path(__file__).resolve().parents[2]
BUILD_TREE = Path(os.environ.get("UROCE_BUILD", SOURCE / "build"))
BY_PRODUCTS = shutil.ignore_patterns("*.p", "*.a", "meson-*", "*.ninja", ".*", "*_test",
                                     "compile_commands.json")


def introspect(tree: Path, topic: str) -> Any:
    path = tree / f"meson-info/intro-{topic}.json"
    if not path.exists():
        raise FileNotFoundError(f"{tree} is no build tree: name one with UROCE_BUILD")
    return json.loads(path.read_text())


def sanitizers(tree: Path) -> set[str]:
    options = {option["name"]: option["value"] for option in introspect(tree, "buildoptions")}
    return set(options["b_sanitize"].split(",")) - {"none"}


def asan_runtime(program: Path) -> Optional[str]:
    found = re.search(r"/\S*asan\S*\.so\S*", subprocess.check_output(["ldd", program], text=True))
    return found[0] if found else None


class Build:
    def __init__(self, tree: Path) -> None:
        self.tree = tree.resolve()
        self.sanitizers = sanitizers(self.tree)

        # Not under TMPDIR, which may be private, or too deep for the path of a socket.
        self.scratch = Path(tempfile.mkdtemp(prefix="uroce-test-", dir="/tmp"))
        self._janitor = Janitor("rm", "-rf", self.scratch)
        self.dir = self.scratch / "build"
        shutil.copytree(self.tree, self.dir, symlinks=True, ignore=BY_PRODUCTS)
        self._known_leaks = shutil.copy(Path(__file__).with_name("leaks.supp"), self.scratch)
        subprocess.run(["chmod", "-R", "a+rX", self.scratch], check=True)

        self.uroced = self.dir / "app/uroced/uroced"
        self.uroce = self.dir / "app/uroce/uroce"
        self._runtime = asan_runtime(self.uroce) if self.sanitizers else None

    def program(self, name: str) -> Path:
        """A program that was built anywhere under test/."""
        found = [path for path in (self.dir / "test").rglob(name) if path.is_file()]
        assert len(found) == 1, f"{len(found)} programs named {name} in {self.tree}/test"
        return found[0]

    def environment(self, program: object) -> dict[str, object]:
        """What a program needs in order to load our libraries, if they are sanitized.

        Only our own programs are checked for leaks.
        """
        if not self.sanitizers:
            return {}
        ours = Path(str(program)).is_relative_to(self.dir)
        env: dict[str, object] = {
            "ASAN_OPTIONS": f"verify_asan_link_order=0:detect_leaks={ours:d}",
            "LSAN_OPTIONS": f"suppressions={self._known_leaks}:print_suppressions=0",
            "UBSAN_OPTIONS": "print_stacktrace=1:halt_on_error=1",
        }
        if self._runtime:
            env["LD_PRELOAD"] = self._runtime
        return env

    def preloading(self, program: object, *libraries: str) -> dict[str, object]:
        """The program's environment, with these libraries of test/preload."""
        env = self.environment(program)
        if libraries:
            paths = (env.get("LD_PRELOAD", ""), *map(self.program, libraries))
            env["LD_PRELOAD"] = ":".join(map(str, paths)).lstrip(":")
        return env

    def close(self) -> None:
        self._janitor.close()
