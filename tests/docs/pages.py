"""The code blocks of the README and the docs."""

import re
from dataclasses import dataclass

from common import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
TORCH_PAGE = ROOT / "docs/pytorch.md"


@dataclass
class Block:
    page: object
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    @property
    def builds(self):
        """Whether it is for a checkout, where it compiles, installs or downloads."""
        return self.language == "sh" and bool(re.search(r"^(c?make|pip|python) ", self.text, re.M))

    def run_python(self, names):
        exec(compile("\n" * self.line + self.text, self.page, "exec"), names)


def blocks_of(page):
    text = page.read_text()
    return [
        Block(page, text.count("\n", 0, found.start()) + 1, found[2], found[3])
        for found in re.finditer(r"^( *)```(\w*)\n(.*?)^\1```$", text, re.M | re.S)
    ]
