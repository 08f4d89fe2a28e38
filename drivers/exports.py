#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Turn a library's list of exports into its version script, and stubs for what we lack.

Most programs bind every name at load, so a library must export all that rdma-core's does. A list
has each version at the margin, with its functions indented below it. A word after a function makes
it a stub, and says how it fails: see STUBS.

A range of versions, such as IBVERBS_1.19..40, lets a program load that names one of them. The
functions under a range have no version, and so the loader gives them for any.
"""
import argparse
import re
from pathlib import Path
from typing import NamedTuple

STUBS = {
    "errno": ("int", "return errno = EOPNOTSUPP;"),
    "minus_one": ("long", "errno = EOPNOTSUPP; return -1;"),
    "null": ("void *", "errno = EOPNOTSUPP; return 0;"),
    "zero": ("long", "return 0;"),
    "nothing": ("void", ""),
}


class Function(NamedTuple):
    name: str
    stub: str = ""


def read_list(path: Path) -> dict[str, list[Function]]:
    versions: dict[str, list[Function]] = {}
    functions: list[Function] = []
    for line in path.read_text().splitlines():
        words = line.partition("#")[0].split()
        if words and line[0].isspace():
            functions.append(Function(*words))
        elif words:
            functions = versions.setdefault(words[0], [])
    return versions


def version_script(versions: dict[str, list[Function]]) -> str:
    # A function has no version only if no pattern matches it. Such a library hides the rest itself.
    has_unversioned = any(functions for version, functions in versions.items() if ".." in version)
    nodes: list[str] = []
    for version, functions in versions.items():
        if span := re.fullmatch(r"(.*\D)(\d+)\.\.(\d+)", version):
            nodes += [f"{span[1]}{n} {{}};\n" for n in range(int(span[2]), int(span[3]) + 1)]
        else:
            names = "".join(f"\t{function.name};\n" for function in functions)
            rest = "" if nodes or has_unversioned else "local:\n\t*;\n"
            nodes.append(f"{version} {{\nglobal:\n{names}{rest}}};\n")
    return "".join(nodes)


def stub(function: Function, explains: bool) -> str:
    kind, body = STUBS[function.stub]
    if explains and "EOPNOTSUPP" in body:
        body = f'client_log_refusal(__func__, EOPNOTSUPP, true, "uroce lacks it"); {body}'
    return f"{kind} {function.name}(void);\n{kind} {function.name}(void) {{ {body} }}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("list", "script", "source"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()

    versions = read_list(args.list)
    args.script.write_text(version_script(versions))
    explains = args.list.parent.name != "standin"  # whose libraries can't reach the daemon
    includes = "#include <errno.h>\n" + explains * '#include "client/connection/refusal.h"\n'
    args.source.write_text(includes + "".join(
        stub(function, explains) for functions in versions.values() for function in functions
        if function.stub))


if __name__ == "__main__":
    main()
