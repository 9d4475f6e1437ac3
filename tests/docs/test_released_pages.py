"""The examples in the last release's docs run on today's code, by that release's own rules for running a page."""

import io
import re
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path

import pytest
from old_release import COMMIT

ROOT = Path(__file__).parents[2]
RUNNER = "tests/docs/run_page.py"
UPGRADES = {
    "docs/how-to/read-a-spreadsheet.md": (
        "is read without `--decimal`",
        r"(?m)^\$ odf .* # exit 2\n.*depends on the decimal mark.*\n",
        "",
    ),
}
"""By page: the words of the changelog's upgrade step, and that step as a pattern in the page and its replacement."""


@cache
def released():
    """The text of its pages and of their runner, by path. It is empty in a copy without history."""
    archive = subprocess.run(["git", "archive", COMMIT, "*.md", RUNNER], cwd=ROOT, capture_output=True)
    if archive.returncode:
        return {}
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        return {one.name: files.extractfile(one).read().decode() for one in files if one.isfile()}


def pages():
    return [name for name, text in released().items() if re.search(r"(?m)^ *```(python|console)", text)]


@pytest.mark.slow
@pytest.mark.parametrize("page", pages())
def test_a_released_page_still_runs(page, tmp_path):
    text = released()[page]
    if page in UPGRADES:
        step, old, new = UPGRADES[page]
        assert step in (ROOT / "CHANGELOG.md").read_text("utf-8")
        text, changes = re.subn(old, new, text)
        assert changes
    (tmp_path / "page.md").write_text(text, "utf-8")
    (tmp_path / "run_page.py").write_text(released()[RUNNER], "utf-8")
    (tmp_path / "work").mkdir()
    command = [sys.executable, tmp_path / "run_page.py", tmp_path / "page.md"]
    done = subprocess.run(command, cwd=tmp_path / "work", capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-6000:]
