# SPDX-License-Identifier: BSD-3-Clause
"""Includes point one way, between folders and between modules, and no folder is a heap.

A module is NAME.c with NAME.h. A subfolder with no row of its own has its parent's.
"""
import os
import re
from collections import Counter, defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePath

import pytest

from harness.build import SOURCE

TOPS = ("lib", "drivers", "app")
MODULES_MAX = 15
PORT_DRIVERS = "drivers/port"

WIRE = {"lib/crc", "lib/wire"}
TRANSPORT = WIRE | {"lib/abi", "lib/base", "lib/mem", "lib/transport", "DPDK"}
NET = WIRE | {"lib/abi", "lib/base", "lib/dpdk", "lib/net", "DPDK"}
DATAPATH = TRANSPORT | NET | {"lib/cm", PORT_DRIVERS, "lib/datapath"}
CONTROL = DATAPATH | {"lib/control", "lib/control/cma"}
ENGINE = CONTROL | {"lib/observe", "lib/engine"}
CLIENT = {"lib/abi", "lib/client"}
API = CLIENT | {"lib/api"}

# What each folder may use beside itself, lowest layer first.
MAY_USE = {
    "lib/abi": set(),
    "lib/base": {"lib/abi", "DPDK"},
    "lib/crc": set(),
    "lib/wire": {"lib/crc"},
    "lib/dpdk": {"lib/abi", "lib/base", "DPDK"},
    "lib/mem": {"lib/abi", "lib/base", "DPDK"},
    "lib/transport": TRANSPORT,
    "lib/cm": WIRE | {"lib/abi", "lib/base"},
    "lib/net": NET,
    PORT_DRIVERS: NET,
    "lib/datapath": DATAPATH,
    "lib/control": DATAPATH,
    "lib/control/cma": CONTROL,
    "lib/observe": CONTROL,
    "lib/engine": ENGINE,
    "lib/embed": ENGINE,

    "lib/client": {"lib/abi"},
    "lib/api": CLIENT,
    "lib/am": API,
    "drivers/verbs": CLIENT,
    "drivers/rdmacm": CLIENT,
    "drivers/rsocket": {"lib/abi", "drivers/rdmacm"},
    "drivers/sysfs": CLIENT,
    "drivers/standin": set(),

    "app/trace": WIRE | {"lib/cm"},
    "app/cli": CLIENT | {"lib/base", "app/trace"},
    "app/playback": TRANSPORT | {"lib/dpdk", "lib/cm", "app/trace"},
    "app/replay": {"app/cli", "app/trace", "app/playback"},
    "app/doctor": ENGINE | API | {"app/cli"},
    "app/uroce": API | WIRE | {"lib/base", "lib/net", PORT_DRIVERS, "app/cli", "app/trace"},
    "app/uroced": ENGINE,
    "app/examples": {"lib/api", "lib/am", "lib/embed", "DPDK"},
}

# The one header through which code above the port drivers reaches them.
PORT_LIST = "drivers/port/drivers.h"
# These drive no port: they wrap any, at a request to the control thread.
PORT_WRAPPERS = ("drivers/port/capture/", "drivers/port/impair/")

PUBLIC_HEADERS = ("lib/api", "lib/am", "lib/embed")
LIBRARIES = {PurePath(row).name: row for row in MAY_USE if row.startswith("lib/")} | {
    "port": PORT_DRIVERS, "trace": "app/trace", "cli": "app/cli", "playback": "app/playback"}


def folder_of(path):
    return str(PurePath(path).parent)


def row_of(path):
    return next((str(folder) for folder in PurePath(path).parents if str(folder) in MAY_USE), None)


def includes(tree, path):
    """Yields the project's own headers by their paths, and DPDK's as "DPDK"."""
    for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', tree[path], re.MULTILINE):
        places = [os.path.normpath(f"{base}/{header}")
                  for base in (folder_of(path), *TOPS, *PUBLIC_HEADERS)]
        yield from ["DPDK"] if header.startswith("rte_") else [p for p in places if p in tree][:1]


def uses(tree, path):
    if not path.endswith("meson.build"):
        return {"DPDK" if header == "DPDK" else row_of(header) for header in includes(tree, path)}
    words = re.findall(r"'.*?'|#.*|(\w+)", tree[path])
    return {"DPDK" for word in words if word == "dpdk"} | {
        row for name, row in LIBRARIES.items() if f"{name}_dep" in words}


def sources(tree):
    return [path for path in tree if path.endswith((".c", ".h"))]


def folders_without_a_row(tree):
    return sorted({folder_of(path) for path in sources(tree) if not row_of(path)})


def forbidden_uses(tree):
    return [(path, used) for path in tree if (row := row_of(path))
            for used in uses(tree, path) - MAY_USE[row] - {row}]


def port_drivers_in_generic_code(tree):
    return [(path, header) for path in sources(tree) if row_of(path) != PORT_DRIVERS
            for header in includes(tree, path)
            if row_of(header) == PORT_DRIVERS and header != PORT_LIST
            and not header.startswith(PORT_WRAPPERS)]


def cycle(tree, node_of):
    graph = defaultdict(set)
    for path in sources(tree):
        graph[node_of(path)] |= set(map(node_of, includes(tree, path))) - {node_of(path)}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def module_cycle(tree):
    return cycle(tree, lambda path: os.path.splitext(path)[0])


def folder_cycle(tree):
    return cycle(tree, folder_of)


def crowded_folders(tree):
    counts = Counter(map(folder_of, {os.path.splitext(path)[0] for path in sources(tree)}))
    return [(folder, count) for folder, count in counts.items() if count > MODULES_MAX]


CHECKS = (folders_without_a_row, forbidden_uses, port_drivers_in_generic_code, module_cycle,
          folder_cycle, crowded_folders)


@pytest.fixture(scope="module")
def project():
    return {str(path.relative_to(SOURCE)): path.read_text() for top in TOPS
            for pattern in ("*.[ch]", "meson.build") for path in (SOURCE / top).rglob(pattern)}


@pytest.mark.parametrize("check", CHECKS)
def test_the_project_has_no(project, check):
    assert check(project) == []


def test_the_table_points_one_way():
    rows = list(MAY_USE)
    for index, row in enumerate(rows):
        assert MAY_USE[row] <= {"DPDK", *rows[:index + 1]}, row


def modules(count):
    return {f"lib/wire/m{i}.{suffix}": "" for i in range(count) for suffix in "ch"}


@pytest.mark.parametrize("tree, noticed_by", [
    ({"lib/new/a.c": ""}, folders_without_a_row),
    ({"lib/wire/a.c": '#include "mem/b.h"', "lib/mem/b.h": ""}, forbidden_uses),
    ({"lib/wire/sub/a.c": '#include "../../mem/b.h"', "lib/mem/b.h": ""}, forbidden_uses),
    ({"lib/mem/sub/a.c": '#include "abi/b.h"', "lib/abi/b.h": ""}, None),
    ({"lib/control/a.c": '#include "cma/b.h"', "lib/control/cma/b.h": ""}, forbidden_uses),
    ({"lib/client/a.c": "#include <rte_mbuf.h>"}, forbidden_uses),
    ({"lib/client/meson.build": "deps = [abi_dep, wire_dep]"}, forbidden_uses),
    ({"lib/client/meson.build": "deps = [abi_dep, dpdk]"}, forbidden_uses),
    ({"lib/client/meson.build": "deps = [abi_dep, isal]  # not wire_dep"}, None),
    ({"lib/engine/a.c": '#include "port/udp/udp.h"', "drivers/port/udp/udp.h": ""},
     port_drivers_in_generic_code),
    ({"lib/engine/a.c": f'#include "../../{PORT_LIST}"', PORT_LIST: ""}, None),
    ({"lib/cm/a.c": '#include "b.h"', "lib/cm/b.c": '#include "cm/a.h"',
      "lib/cm/a.h": "", "lib/cm/b.h": ""}, module_cycle),
    ({"lib/cm/a.c": '#include "x/b.h"', "lib/cm/x/c.c": '#include "cm/d.h"',
      "lib/cm/x/b.h": "", "lib/cm/d.h": ""}, folder_cycle),
    (modules(MODULES_MAX), None),
    (modules(MODULES_MAX + 1), crowded_folders),
])
def test_each_fault_is_noticed(tree, noticed_by):
    assert [check for check in CHECKS if check(tree)] == ([noticed_by] if noticed_by else [])
