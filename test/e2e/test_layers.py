# SPDX-License-Identifier: BSD-3-Clause
"""No folder uses more than its row in doc/architecture.md allows."""
import re

import pytest

from harness.build import SOURCE

BELOW_ENGINE = {"wire", "abi", "mem", "transport", "cm", "port", "DPDK"}
LIBRARIES = {
    "wire": set(),
    "abi": set(),
    "mem": {"abi", "DPDK"},
    "transport": {"wire", "abi", "mem", "DPDK"},
    "cm": {"wire", "abi"},
    "port": {"wire", "abi", "DPDK"},
    "engine": BELOW_ENGINE,
    "embed": {"abi", "port", "engine", "DPDK"},
    "client": {"abi"},
    "am": {"client"},
    "trace": BELOW_ENGINE,
}
MAY_USE = {
    **{f"lib/{name}": uses for name, uses in LIBRARIES.items()},
    **{f"drivers/{name}": {"client"} for name in ("verbs", "rdmacm", "sysfs")},
    **{f"app/{name}": set(LIBRARIES)
       for name in ("uroced", "uroce", "doctor", "replay", "examples")},
}
MAY_USE["app/examples"].add("DPDK")
FOLDERS = sorted(str(path.relative_to(SOURCE)) for top in ("lib", "drivers", "app")
                 for path in (SOURCE / top).iterdir() if path.is_dir())


def layer_of(header):
    """None for a header of the system, or one beside the file that includes it."""
    first = header.split("/")[0]
    if header.startswith("rte_"):
        return "DPDK"
    is_ours = any((SOURCE / top / header).exists() for top in ("lib", "drivers", "app"))
    return first if is_ours or first == ".." else None


def uses(path):
    text = path.read_text()
    if path.name == "meson.build":
        names = re.findall(r"\b(\w+)_dep\b|\b(dpdk)\b", re.sub("#.*", "", text))
        return {"DPDK" if dpdk else name for name, dpdk in names if dpdk or name in LIBRARIES}
    return set(map(layer_of, re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE)))


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_uses_only_what_its_row_allows(folder):
    assert folder in MAY_USE, "every folder needs a row"
    allowed = MAY_USE[folder] | {folder.split("/")[1], None}
    files = [*(SOURCE / folder).rglob("*.[ch]"), *(SOURCE / folder).rglob("meson.build")]
    assert [(path.name, layer) for path in files for layer in uses(path) - allowed] == []


def test_uses_are_noticed(tmp_path):
    source, build = tmp_path / "a.c", tmp_path / "meson.build"
    source.write_text('#include <rte_mbuf.h>\n#include "wire/psn.h"\n#include "../abi/queue.h"\n')
    build.write_text("deps = [abi_dep, dpdk, isal]  # not wire_dep\n")
    assert uses(source) == {"DPDK", "wire", ".."}
    assert uses(build) == {"DPDK", "abi"}
