# SPDX-License-Identifier: BSD-3-Clause
"""Programs that were built against another release of rdma-core than uroce was."""
import re
from pathlib import Path

import pytest

from harness.exports import check_exports

# A release to come, in which every function but the new ones would fail.
LIBRARIES = {
    "ibverbs": {"IBVERBS_1.1": "ibv_fork_init", "IBVERBS_1.25": "ibv_new_verb",
                "IBVERBS_PRIVATE_99": "ibv_query_gid_type ibv_cmd_new"},
    "mlx5": {"MLX5_1.8": "mlx5dv_is_supported", "MLX5_1.33": "mlx5dv_new_verb"},
}
PROGRAM = """
#include <dlfcn.h>
#include <stdio.h>
int ibv_fork_init(void), ibv_query_gid_type(void *, int, int, int *), mlx5dv_is_supported(void *);
int ibv_new_verb(void) __attribute__((weak)), mlx5dv_new_verb(void) __attribute__((weak));

int main(void)
{
    int type = 0, error = ibv_query_gid_type(0, 1, 0, &type);
    int (*opened)(void) = dlvsym(dlopen("libibverbs.so", RTLD_NOW), "ibv_fork_init", "IBVERBS_1.1");

    printf("%d %d %d %d %d", ibv_fork_init(), opened(), error, mlx5dv_is_supported(0), type);
    printf(" %d %d", !!ibv_new_verb, !!mlx5dv_new_verb);
}
"""


def build_library(lab, name, versions):
    script, source = lab.dir / f"{name}.map", lab.dir / f"{name}.c"
    script.write_text("".join(f"{version} {{ {functions.replace(' ', ';')}; }};"
                              for version, functions in versions.items()))
    source.write_text("int ibv_cmd_new(void);" + "".join(
        f"int {function}(void) {{ return {'ibv_cmd_new()' if name == 'mlx5' else 7}; }}"
        for functions in versions.values() for function in functions.split()))
    lab.user.run(f"cc -shared -fPIC -Wl,-z,now,-soname,lib{name}.so.1 -o lib{name}.so.1", source,
                 f"-Wl,--version-script={script}", *lab.dir.glob("lib*.so"))
    (lab.dir / f"lib{name}.so").symlink_to(f"lib{name}.so.1")


@pytest.mark.unsanitized
def test_a_program_that_brings_a_later_release_in_its_rpath(lab, loop):
    """As conda's programs do. DT_RPATH comes before LD_LIBRARY_PATH."""
    for name, versions in LIBRARIES.items():
        build_library(lab, name, versions)
    (lab.dir / "program.c").write_text(PROGRAM)
    lab.user.run("cc -D_GNU_SOURCE program.c -o program -L. -lmlx5 -libverbs",
                 "-Wl,-z,now,--disable-new-dtags,-rpath,$ORIGIN")
    assert lab.user.run("./program").stdout == "7 7 7 7 0 1 1"
    ours = loop.run(lab.dir / "program")
    assert (ours.stdout, ours.stderr) == ("0 0 0 0 1 0 0", "")


def test_we_export_all_that_the_installed_release_does(lab, build):
    folder = lab.user.run("pkg-config --variable=libdir libibverbs").stdout.strip()
    check_exports(build, Path(folder))


def test_we_export_nothing_of_our_own(lab, build):
    listing = lab.user.run("nm --dynamic --defined-only", build.dir / "drivers/verbs/libibverbs.so")
    assert set(re.findall(r" [TW] (\w+)$", listing.stdout, re.MULTILINE)) == {
        "ibv_query_gid_type", "ibv_wr_opcode_str"}


def test_the_newer_calls(loop, build):
    loop.run(build.program("verbs_api"), "newer")
    loop.run(build.program("cm_cases"), "newer", loop.ip)
