#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Packs what `meson install` installs, and the Debian libraries that it needs, in one archive.

    bundle.py BUILD_FOLDER ARCHIVE

The engine is loaded into programs that may have their own libevent or jansson. So the libraries
that we carry get file names that nothing else has, and the engine's get such symbols too.
"""
import io
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

# The loader's hash of this is that of the empty string, so the symbols' hash tables stay right.
SYMBOL_PREFIX = "uroce_jqvcmjy_"
CARRIED = "lib/uroce/carried"
LICENCES = "share/doc/uroce/licenses"
# These are for applications that bring their own DPDK.
LEFT_OUT = "*dpdk*"


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def elf_files(tree: Path) -> list[Path]:
    return [path for path in sorted(tree.rglob("*"))
            if path.is_file() and not path.is_symlink() and path.read_bytes()[:4] == b"\x7fELF"]


def needed(path: Path) -> list[str]:
    return output("patchelf", "--print-needed", path).split()


def exports(path: Path) -> set[str]:
    """Without the names of versions, which are absolute symbols."""
    return set(re.findall(r"(?m)^([^@ ]+)\S* [^A]", output("nm", "-DP", "--defined-only", path)))


def private_name(soname: str) -> str:
    return soname.replace("lib", "liburoce-", 1)


def install(build: Path, tree: Path) -> None:
    options = json.loads(output("meson", "introspect", "--buildoptions", build))
    prefix = next(option["value"] for option in options if option["name"] == "prefix")
    staging = tree.with_name("staging")
    output("meson", "install", "--quiet", "--no-rebuild", "--strip", "-C", build,
           "--destdir", staging)
    (staging / prefix.lstrip("/")).rename(tree)
    for path in tree.rglob(LEFT_OUT):
        path.unlink()


def link_drivers(files: list[Path], build: Path) -> None:
    """Under its new name EAL loads no plugins, so programs link the in-process engine's drivers."""
    archives = re.findall(r"/[^\s,]+/librte_(?:bus|mempool|net)_\w+\.a",
                          (build / "build.ninja").read_text())
    drivers = {output("patchelf", "--print-soname", Path(archive).with_suffix(".so")).strip()
               for archive in set(archives)}
    for path in files:
        if any(name.startswith("librte_eal.") for name in needed(path)):
            output("patchelf", *(word for name in sorted(drivers)
                                 for word in ("--add-needed", name)), path)


def find_libraries(files: list[Path]) -> dict[str, Path]:
    """All that the files need and do not include, by soname."""
    ours = {output("patchelf", "--print-soname", path).strip()
            for path in files if ".so" in path.name}
    found = re.findall(r"(?m)^\t(\S+) => (/.*) \(", output("ldd", *files))
    return {soname: Path(path).resolve() for soname, path in found if soname not in ours}


def package_of(library: Path) -> str:
    # Debian 12 lists some files of /usr/lib under /lib.
    return output("dpkg-query", "--search", f"*/{library.parent.name}/{library.name}").split(":")[0]


def copy_licences(packages: set[str], folder: Path) -> None:
    folder.mkdir()
    for package in packages:
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / package)
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    (folder / "README").write_text(
        f"The libraries in {CARRIED} are Debian's, with files and some symbols renamed.\n"
        "https://snapshot.debian.org has their sources:\n\n" +
        output("dpkg-query", "--show", "--showformat",
               "${Package}: ${source:Package} ${source:Version}\n", *sorted(packages)))


def rename_symbols(path: Path, names: set[str]) -> None:
    """patchelf does this only from 0.18 on, but any version can add a string to the table."""
    symbols = ELFFile(io.BytesIO(path.read_bytes())).get_section_by_name(".dynsym")
    renamed = {index: SYMBOL_PREFIX + symbol.name
               for index, symbol in enumerate(symbols.iter_symbols()) if symbol.name in names}
    if not renamed:
        return
    strings = "".join(f"{name} " for name in renamed.values())
    output("patchelf", "--add-needed", strings, path)
    output("patchelf", "--remove-needed", strings, path)

    image = bytearray(path.read_bytes())
    symbols = ELFFile(io.BytesIO(image)).get_section_by_name(".dynsym")
    table = symbols.stringtable["sh_offset"]
    at = image.index(strings.encode(), table)
    for index, name in renamed.items():
        struct.pack_into("I", image, symbols["sh_offset"] + index * symbols["sh_entsize"],
                         at - table)
        at += len(name) + 1
        image[at - 1] = 0
    path.write_bytes(image)


def relink(path: Path, folder: Path, sonames: set[str], symbols: set[str]) -> None:
    for soname in sorted(sonames.intersection(needed(path))):
        output("patchelf", "--replace-needed", soname, private_name(soname), path)
    run_path = [*output("patchelf", "--print-rpath", path).split(),
                f"$ORIGIN/{os.path.relpath(folder, path.parent)}"]
    output("patchelf", "--set-rpath", ":".join(run_path), path)
    rename_symbols(path, symbols)


def carry_libraries(tree: Path, files: list[Path]) -> None:
    libraries = find_libraries(files)
    packages = {soname: package_of(path) for soname, path in libraries.items()}
    carried = {soname for soname in libraries if packages[soname] != "libc6"}
    in_programs = carried.intersection(find_libraries([path for path in files
                                                       if ".so" in path.name]))
    # libbsd has some functions that glibc has too, and a user of those may mean glibc's.
    symbols = ({name for soname in in_programs for name in exports(libraries[soname])} -
               {name for soname in libraries.keys() - carried
                for name in exports(libraries[soname])})
    folder = tree / CARRIED
    folder.mkdir(parents=True)
    for soname in carried:
        copy = shutil.copy(libraries[soname], folder / private_name(soname))
        output("patchelf", "--set-soname", private_name(soname), copy)
    for path in *folder.iterdir(), *(path for path in files if carried.intersection(needed(path))):
        relink(path, folder, carried, symbols)
    copy_licences({packages[soname] for soname in carried}, tree / LICENCES)


def main(build: Path, archive: Path) -> None:
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "uroce")
        install(build, tree)
        files = elf_files(tree)
        link_drivers(files, build)
        carry_libraries(tree, files)
        shutil.copy(Path(__file__).parents[1] / "LICENSE", tree / LICENCES / "uroce")
        output("tar", "--create", "--gzip", "--owner=0", "--group=0", "--sort=name",
               "--file", archive, "--directory", scratch, tree.name)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
