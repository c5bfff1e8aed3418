"""The manual's pages and their examples."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
_BLOCK = re.compile(r"^(?:<!-- needs: (\w+) -->\n)?```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Example(NamedTuple):
    needs: str
    language: str
    code: str


def examples_of(page):
    blocks = map(Example._make, _BLOCK.findall(page.read_text()))
    return [block for block in blocks if block.language in ("sh", "python")]


def name_of(page):
    return str(page.relative_to(ROOT))
