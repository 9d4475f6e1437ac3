"""Builds the manual as a site: `python dev.py manual [FOLDER]`. Any warning, such as a broken link, fails it.

The pages are the repository's Markdown, where it stands. The README is the home page, and its table of pages is the
navigation. A link to an example's folder leads to a page with its code.
"""

import re
import shutil
import sys
from os.path import relpath
from pathlib import Path
from tempfile import TemporaryDirectory

import reference
from sphinx.cmd.build import build_main

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
LINK = re.compile(r"(?<!!)\[(?P<text>[^]]*)\]\((?![a-z]+:)(?P<path>[^)#\s]+)(?P<anchor>[^)\s]*)\)")
CODE = {".py": "python", ".properties": "properties", ".bpmn": "xml", ".json": "json", ".csv": "text"}


def contents(caption: str, entries: list[str]) -> str:
    return "\n".join([f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n", *entries, "```\n"])


def navigation() -> str:
    table = (ROOT / "README.md").read_text("utf-8").partition("\n## Documentation\n")[2]
    rows = re.findall(r"(?m)^\| ([^|]+) \| (\[.+) \|$", table)
    text = "".join(
        contents(caption, [f"{link['text']} <{link['path']}>" for link in LINK.finditer(links)])
        for caption, links in rows
    )
    pages = [f"reference/{module.__name__}" for module in reference.modules()]
    inner = [page for page in pages if page.removeprefix("reference/") in reference.FOR_EXTENSIONS]
    text += contents("API reference", [page for page in pages if page not in inner])
    return text + contents("API for extensions", inner)


def listing(path: Path) -> str:
    """The page for an example's file or folder."""
    text = f"---\norphan: true\nnosearch: true\n---\n# {path.relative_to(ROOT).as_posix()}\n"
    for file in sorted(one for one in (path.iterdir() if path.is_dir() else [path]) if one.is_file()):
        text += f"\n## `{file.name}`\n" * path.is_dir()
        if file.suffix in CODE:
            text += f"\n`````{CODE[file.suffix]}\n{file.read_text('utf-8')}`````\n"
    return text


class Sources:
    """The folder that Sphinx reads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def write(self, name: str | Path, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, "utf-8")

    def read(self, page: Path) -> str:
        return LINK.sub(lambda link: self._relink(page, link), page.read_text("utf-8"))

    def _relink(self, page: Path, link: re.Match[str]) -> str:
        target = (page.parent / link["path"]).resolve()
        if target == ROOT / "README.md":
            target = ROOT / "index.md"
        elif (target / "README.md").is_file():
            target /= "README.md"
        elif target.exists() and target.suffix != ".md":
            code, target = listing(target), target.with_name(f"{target.name}.md")
            self.write(target.relative_to(ROOT), code)
        else:
            return link[0]
        return f"[{link['text']}]({Path(relpath(target, page.parent)).as_posix()}{link['anchor']})"

    def gather(self) -> None:
        shutil.copytree(ROOT / "docs/images", self.folder / "docs/images")
        self.write("index.md", self.read(ROOT / "README.md") + navigation())
        for page in [ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]:
            self.write(page.relative_to(ROOT), self.read(page))
        for page in ROOT.glob("example*/**/README.md"):
            self.write(page.relative_to(ROOT), f"---\norphan: true\n---\n{self.read(page)}")
        for module in reference.modules():
            self.write(f"reference/{module.__name__}.rst", reference.page(module))


def render(sources: Path, site: Path) -> int:
    """Returns the exit code."""
    options = ["--quiet", "--fail-on-warning", "--fresh-env", "--conf-dir", HERE, "--doctree-dir", sources / ".trees"]
    return build_main([*map(str, [*options, sources, site])])


def main(site: Path) -> int:
    if (site / "searchindex.js").is_file():  # an earlier build, some of whose pages may be gone
        shutil.rmtree(site)
    with TemporaryDirectory() as folder:
        Sources(Path(folder)).gather()
        code = render(Path(folder), site)
    print("The manual has the faults above." if code else f"The manual is at {(site / 'index.html').as_uri()}")
    return code


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT / "dist/manual"))
