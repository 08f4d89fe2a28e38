# SPDX-License-Identifier: BSD-3-Clause
"""The code, the manual, the help, bash completion and the package's description agree."""
import re

import pytest

from harness.build import SOURCE, introspect
from harness.manual import broken_links

pytestmark = pytest.mark.unsanitized

PAGES = [SOURCE / "README.md", SOURCE / "CONTRIBUTING.md", *sorted(SOURCE.glob("doc/*.md"))]
CODE_FOLDERS = "lib", "drivers", "app", "config", "test"
NOT_IN_THE_CODE = {"rp_filter"}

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
    parsers = {name: next((SOURCE / "app/uroce").rglob(f"{name}.c")) for name in commands
               if name not in ("run", "doctor", "replay")}  # two take the daemon's options
    parsers["replay"] = SOURCE / "app/replay/main.c"
    for name, offered in zip(parsers, complete(*(f"uroce {name} --" for name in parsers))):
        accepted = re.findall(r'\{"([\w-]+)", \w+_argument,', parsers[name].read_text())
        assert offered == {f"--{option}" for option in accepted}, name
        assert offered - {"--help"} <= long_options(man_page(f"uroce-{name}")), name


def test_the_daemons_options_are_completed_for_run_too(bash, complete):
    daemon, run = complete("uroced --", "uroce run --")
    assert daemon == long_options(bash("uroced --help").split("Examples:")[0])
    assert run == daemon - {"--check", "--version"} | {"--in-process", "--require-rdma"}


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


def test_links_lead_somewhere():
    pages = [*SOURCE.glob("*.md"),
             *(page for top in ("doc", "pcaps", "test") for page in (SOURCE / top).rglob("*.md"))]
    assert broken_links(pages, SOURCE) == []
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"{page.relative_to(SOURCE)})" not in readme] == []


def test_broken_links_are_noticed(tmp_path):
    (tmp_path / "a.md").write_text("# A `b`, c\n[1](#a-b-c) [2](a.md#d) [3](b.md) [4](..)")
    assert broken_links([tmp_path / "a.md"], tmp_path) == ["a.md: a.md#d", "a.md: b.md", "a.md: .."]


def mentions(pattern, pages=PAGES):
    return {found for page in pages for found in re.findall(pattern, page.read_text())}


def test_the_paths_in_the_manual_exist():
    tops = "|".join([*CODE_FOLDERS, "doc", "pcaps", "debian"])
    paths = mentions(rf"(?<![\w/.-])(?:{tops})/[\w/.*-]*[\w*]")
    assert paths and [path for path in paths
                      if "NAME" not in path and not any(SOURCE.glob(path))] == []


def test_the_functions_and_counters_in_the_manual_are_in_the_code():
    code = "".join(path.read_text() for top in CODE_FOLDERS for path in (SOURCE / top).rglob("*")
                   if path.suffix in (".c", ".h", ".py") and path.name != "test_manual.py")
    words = set(re.findall(r"\w+", re.sub(r"(?ms)(?:^|\s)/\* .*?\*/|/\*$.*?\*/", " ", code)))
    names = mentions(r"`(?:struct |enum )?([a-z]\w*_\w+)(?:\(\))?`") - NOT_IN_THE_CODE
    # A metric's name is put together from its parts.
    assert names and [name for name in names - words
                      if re.sub("^uroce_|_total$", "", name) not in words] == []


def test_the_functions_in_the_manual_are_where_it_says():
    """As in "`f()` in `lib/a.c`", or in a table's row that names both."""
    places = mentions(r"`\w+\(\)` in\s+`\S+\.[ch]`") | mentions(r"(?m)^\|.*\(\)`.*\.[ch]`.*")
    assert places
    for place in places:
        code = "".join((SOURCE / path).read_text() for path in re.findall(r"`(\S+\.[ch])`", place))
        for name in re.findall(r"`(\w+)\(\)`", place):
            assert re.search(rf"(?m)^\w.*\b{name}\(", code), place
