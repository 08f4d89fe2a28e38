#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Derive what our libibverbs exports from the one that is installed.

Programs and vendor libraries bind every name at load, and the private names and their version
change between releases of rdma-core. This writes a version script with all of them, and for each a
weak definition that fails with EOPNOTSUPP, which the linker drops wherever we have a real one.
"""
import argparse
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

# Private functions, which no installed header declares.
RETURN_POINTERS = ("_verbs_init_and_alloc_context", "verbs_open_device")
MUST_BE_QUIET = ("verbs_register_driver", "ibv_register_driver", "__verbs_log")


class Symbol(NamedTuple):
    version: str
    is_function: bool


def read_symbols(nm: str, library: Path) -> dict[str, Symbol]:
    """Each name at its default version; the older ones take structs from before 2007."""
    listing = subprocess.run([nm, "--dynamic", "--defined-only", library], check=True,
                             capture_output=True, text=True).stdout
    symbols: dict[str, Symbol] = {}
    for kind, name, ats, version in re.findall(r" (\w) (\w+)(@@?)(\S+)$", listing, re.MULTILINE):
        if kind != "A" and (ats == "@@" or name not in symbols):
            symbols[name] = Symbol(version, kind in "TWi")
    if not symbols:
        raise SystemExit(f"{nm} shows no versioned symbols in {library}: binutils 2.35 is needed")
    return symbols


def version_script(symbols: dict[str, Symbol]) -> str:
    nodes: list[str] = []
    for version in sorted({symbol.version for symbol in symbols.values()}):
        names = "".join(f"\t{name};\n" for name, symbol in symbols.items()
                        if symbol.version == version)
        rest = "" if nodes else "local:\n\t*;\n"
        nodes.append(f"{version} {{\nglobal:\n{names}{rest}}};\n")
    return "".join(nodes)


def fallback(name: str, symbol: Symbol, header: str) -> str:
    if not symbol.is_function:
        return f"WEAK long {name};"
    if name.startswith(MUST_BE_QUIET):
        kind, body = "void", ""
    elif name in RETURN_POINTERS or re.search(rf"\*\s*{name}\(", header):
        kind, body = "void *", "errno = EOPNOTSUPP; return 0;"
    else:
        kind, body = "int", "return errno = EOPNOTSUPP;"
    return f"{kind} {name}(void);\nWEAK {kind} {name}(void) {{ {body} }}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nm")
    for name in ("library", "header", "script", "source"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()

    symbols = read_symbols(args.nm, args.library)
    header = args.header.read_text()
    args.script.write_text(version_script(symbols))
    lines = ["#include <errno.h>", "#define WEAK __attribute__((weak))"]
    lines += [fallback(name, symbol, header) for name, symbol in symbols.items()]
    args.source.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
