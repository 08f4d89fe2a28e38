# SPDX-License-Identifier: BSD-3-Clause
"""The help, the man pages, bash completion and the package's description agree."""
import re

import pytest

from harness.build import SOURCE, introspect

pytestmark = pytest.mark.unsanitized

# Sets up what readline would, which ends a word at a colon too, and presses Tab on each line.
PRESS_TAB = r"""
source /usr/share/bash-completion/bash_completion
source ./completion.bash
compopt() { :; }
for COMP_LINE; do
    read -ra COMP_WORDS <<<"${COMP_LINE//:/ : }"
    [[ $COMP_LINE != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMP_POINT=${#COMP_LINE} COMPREPLY=()
    _uroce "${COMP_WORDS[0]}"
    echo "${COMPREPLY[*]}"
done
"""


@pytest.fixture(scope="module")
def bash(module_lab, build):
    """Runs a script that has uroce and uroced on its path."""
    (module_lab.dir / "completion.bash").write_text(
        (SOURCE / "app/uroce/completion.bash").read_text())
    (module_lab.dir / "completion.bash").chmod(0o644)
    path = f"{build.uroce.parent}:{build.uroced.parent}:/usr/bin:/bin"
    return lambda script, *arguments: module_lab.user.run(
        "bash -c", script, "bash", *arguments, env={"PATH": path}).stdout


@pytest.fixture(scope="module")
def complete(bash):
    return lambda *lines: [set(line.split()) for line in bash(PRESS_TAB, *lines).splitlines()]


@pytest.fixture(scope="module")
def commands():
    names = re.findall(r'\{"(\w+)", \w+_main,', (SOURCE / "app/uroce/main.c").read_text())
    assert "run" in names
    return names


def man_page(name):
    return next((SOURCE / "doc/man").glob(f"{name}.?.scd")).read_text().replace("\\", "")


def long_options(text):
    return set(re.findall(r"--[a-z][a-z0-9-]*", text))


def test_each_command_is_completed_and_has_examples(bash, complete, commands):
    assert complete("uroce ") == [{*commands, "--help", "--version"}]
    for command in commands:
        assert re.search("^Examples?:", bash(f"uroce {command} --help"), re.MULTILINE), command
        assert f"*uroce-{command}*(1)" in man_page("uroce")


def test_each_option_is_completed_and_in_its_man_page(complete, commands):
    parsers = {name: SOURCE / f"app/uroce/{name}.c" for name in commands
               if name not in ("run", "doctor")}  # these take the daemon's options
    parsers["replay"] = SOURCE / "app/replay/main.c"
    for name, offered in zip(parsers, complete(*(f"uroce {name} --" for name in parsers))):
        accepted = re.findall(r'\{"([\w-]+)", \w+_argument,', parsers[name].read_text())
        assert offered == {f"--{option}" for option in accepted}, name
        assert offered - {"--help"} <= long_options(man_page(f"uroce-{name}")), name


def test_the_daemons_options_are_completed_for_run_too(bash, complete):
    daemon, run = complete("uroced --", "uroce run --")
    assert daemon == long_options(bash("uroced --help").split("Examples:")[0])
    assert run == daemon - {"--check", "--version"} | {"--in-process"}


def test_values_are_completed(bash, complete):
    expected = {
        "uroced --congestion ": {"dcqcn", "none"},
        "uroced --port af_packet:lo": {"lo"},
        "uroce run --port udp:lo": {"lo"},
        "uroce capture --count ": set(),
        "uroce capture --write compl": {"completion.bash"},
        "uroce inspect compl": {"completion.bash"},
        "uroce run --port memif:link -- ibv_rc_p": {"ibv_rc_pingpong"},
        "uroce run -- uroce insp": {"inspect"},
        "uroced --port ": {"loop", *re.findall(r"\b([a-z_]+:)[A-Z]", bash("uroced --help"))},
    }
    assert dict(zip(expected, complete(*expected))) == expected


def test_the_package_has_the_projects_version_and_dependencies(build):
    version = introspect(build.tree, "projectinfo")["version"]
    assert (SOURCE / "debian/changelog").read_text().startswith(f"uroce ({version}) ")

    needed = re.search(r"build_packages=\((.*?)\)", (SOURCE / "dev").read_text(), re.DOTALL)[1]
    declared = re.findall(r"^ (lib\S+-dev)", (SOURCE / "debian/control").read_text(), re.MULTILINE)
    assert set(re.findall(r"\blib\S+-dev", needed)) - {"libcmocka-dev"} == set(declared)
