"""The examples in README.md and docs/ run as tests, and their links lead somewhere.

Each page runs in an empty folder and a fresh interpreter, its fenced blocks from top to bottom:

- A `python` block is run. A page's blocks share one namespace, so a later one may use an earlier one's names. Show
  results with `assert`. Functions named `test_*` in files that the page wrote are run by a `$ pytest` line.
- A block of any language whose first line is a comment that holds only a relative path, such as
  `# orders/__init__.py` or `# orders/usecase.properties`, is written to that file instead. For a language without
  such comments, put `<!-- file: rows.json -->` on the line before the fence. A written Python file must import.
- In a `console` block, each `$ odf ...`, `$ pytest ...` and `$ cd ...` line is run, and must exit with 0, or with N if
  it ends in `# exit N`. The lines shown under it must be printed, in that order. Spacing, times and ids may differ,
  `...` stands for any text, and an id that was shown may be typed in a later command.
- `$ export NAME=VALUE` holds for the rest of the page. A command that ends in `&` runs until `$ kill %1`. Meanwhile
  any other is typed again, for a minute at most, until it prints what is shown.
- `<!-- not run: the reason -->` on the line before a fence is for an example that needs a server or never ends. Its
  Python must still compile, and its imports must exist.
- Other blocks, such as `sh`, `text` and `xml`, are only shown.

One page: `pytest tests/docs -k quickstart`.
"""

import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("example*/**/README.md")])
WITH_EXAMPLES = [page for page in PAGES if re.search(r"(?m)^ *```(python|console)", page.read_text("utf-8"))]


def name(page):
    return page.relative_to(ROOT).as_posix()


def run_page(page, folder):
    command = [sys.executable, Path(__file__).with_name("run_page.py"), page]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?![a-z]+:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def timed(page):
    return pytest.param(page, marks=[pytest.mark.slow] * (page.name in ("tutorial.md", "site.md")), id=name(page))


@pytest.mark.parametrize("page", [*map(timed, WITH_EXAMPLES)])
def test_examples_run(page, tmp_path):
    done = run_page(page, tmp_path)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-6000:]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        target = page.parent / unquote(path) if path else page
        assert target.exists(), f"{path} is missing"
        assert not anchor or target.suffix != ".md" or anchor in anchors(target), f"{path} has no heading #{anchor}"


@pytest.mark.parametrize(
    "wrong",
    [
        "```python\nassert 1 == 2\n```",
        "```python\n# a/b.py\nfrom odf.core import Nothing\n```",
        "<!-- not run: it needs a server -->\n```python\nimport nothing\n```",
        "```console\n$ odf --nothing\n```",
        "```console\n$ odf --help\nnothing like this\n```",
    ],
)
def test_a_wrong_example_fails(wrong, tmp_path):
    (tmp_path / "page.md").write_text(f"{wrong}\n")
    assert run_page(tmp_path / "page.md", tmp_path).returncode == 1
