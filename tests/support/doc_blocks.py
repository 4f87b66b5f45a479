"""The fenced blocks of the docs, and the commands that their prose names."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^ *```([\w -]*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    def commands(self):
        """Of a shell block, without comments."""
        lines = (
            re.sub(r"(^|\s)#.*", "", line).strip() for line in self.text.replace("\\\n", "").splitlines()
        )
        return [line for line in lines if line]


def blocks(*languages):
    found = []
    for page in PAGES:
        text = page.read_text()
        for match in FENCE.finditer(text):
            line = text.count("\n", 0, match.start()) + 1
            found.append(Block(page.name, line, match[1], textwrap.dedent(match[2])))
    return [block for block in found if block.language in languages]


def mentioned_commands(start):
    """Those that begin with the pattern, in a shell block or between backticks."""
    commands = [command for block in blocks("sh") for command in block.commands()]
    for page in *PAGES, ROOT / "CONTRIBUTING.md":
        commands += re.findall(r"`([^`]+)`", FENCE.sub("", page.read_text()))
    plain = (re.sub(r"^(\.venv/bin/)?python3? ", "", " ".join(command.split())) for command in commands)
    return sorted({command for command in plain if re.match(start, command)})
