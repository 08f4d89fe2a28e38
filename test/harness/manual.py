# SPDX-License-Identifier: BSD-3-Clause
"""Follows the links between Markdown pages."""
import re
from pathlib import Path
from typing import Iterable


def anchors(page: Path) -> set[str]:
    """As GitHub derives them from headings."""
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.+)", page.read_text())}


def broken_links(pages: Iterable[Path], root: Path) -> list[str]:
    """The links to a missing file or heading, or to anything outside `root`."""
    broken = []
    for page in pages:
        for link in re.findall(r"\]\((?!https?:)(.+?)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = (page.parent / (name or page.name)).resolve()
            if (not target.exists() or not target.is_relative_to(root.resolve())
                    or anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    return broken
