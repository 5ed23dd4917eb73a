"""Running the examples of a page of the manual."""

import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

from casekin.cli import app

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "docs" / "reference" / "commands.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language=r"\w*"):
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.findall(r"^```(\w*)\n(.*?)^```", text, re.S | re.M)
    return [block for named, block in found if re.fullmatch(language, named)]


def commands(page, language="sh"):
    """The arguments of each casekin command."""
    lines = "".join(blocks(page, language)).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("casekin ")]


def run_python(page):
    """Run the page's blocks as the cells of one notebook, and yield the names after each."""
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
        yield names


def command_reference():
    """The reference page: its own opening, then what each command's --help prints."""
    page = REFERENCE.read_text(encoding="utf-8").partition("\n## casekin ")[0]
    for command in app.registered_commands:
        name = command.callback.__name__.replace("_", "-")
        shown = CliRunner().invoke(app, [name, "--help"], prog_name="casekin", terminal_width=100)
        page += f"\n## casekin {name}\n\n```text\n{shown.output}```\n"
    return page


if __name__ == "__main__":
    REFERENCE.write_text(command_reference(), encoding="utf-8")
