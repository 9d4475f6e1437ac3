"""Every public name has a docstring, and the manual's site has them all, finds them and needs no other host."""

import ast
import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import servers

pytest.importorskip("sphinx")
ROOT = Path(__file__).parents[2]
BUILDER = ROOT / "docs/sphinx"
sys.path.append(str(BUILDER))

import reference  # noqa: E402

NAMES = [(module, name) for module in reference.modules() for name in reference.exported(module)]


def without_docstring(module):
    """One that begins with a field has yet to say what the thing is."""
    for name in reference.exported(module):
        value = getattr(module, name)
        if not (text := reference.docstring(name, value)) or re.match(r"`[a-z_]+`", text):
            yield name
        if inspect.isclass(value) and module.__name__ not in reference.FOR_EXTENSIONS:
            for member, text in reference.members(value).items():
                if not text and reference.is_method(inspect.getattr_static(value, member, None)):
                    yield f"{name}.{member}"


@pytest.mark.parametrize("module", reference.modules(), ids=lambda module: module.__name__)
def test_every_public_name_has_a_docstring(module):
    assert module.__doc__
    assert list(without_docstring(module)) == []


def test_what_the_pages_and_examples_import_is_in_the_reference():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    blocks = [code for page in pages for code in re.findall(r"(?ms)^ *```python\n(.*?)^ *```", page.read_text("utf-8"))]
    blocks += [file.read_text("utf-8") for file in ROOT.glob("example*/**/*.py")]
    nodes = (node for code in blocks for node in ast.walk(ast.parse(textwrap.dedent(code))))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("odf")]
    used = {(node.module, one.name) for node in imports for one in node.names}
    assert len(used) > 50
    assert used - {(module.__name__, name) for module, name in NAMES} == set()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    done = subprocess.run([sys.executable, BUILDER / "build.py", folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-6000:]
    return folder


@pytest.mark.slow
def test_the_site_has_every_name_and_finds_it_offline(site):
    from playwright.sync_api import sync_playwright

    pages = {module: (site / f"reference/{module.__name__}.html").read_text("utf-8") for module, _ in NAMES}
    assert [name for module, name in NAMES if f'id="{module.__name__}.{name}"' not in pages[module]] == []
    for member in ("Odf.submit", "Record.variables"):
        assert f'id="odf.app.{member}"' in pages[sys.modules["odf.app"]]
    loads = re.compile(
        r"""(?:<(?:script|img|link|iframe)\b[^>]*(?:src|href)="|url\(["']?|@import ["'])(?:https?:)?//"""
    )
    assert [
        file for file in site.rglob("*") if file.suffix in (".html", ".css") and loads.search(file.read_text())
    ] == []

    chromium = servers.program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"]).new_page(
            offline=True
        )
        for words, first in [("four eyes", "Ask a person"), ("run_until_idle", "odf.app.Odf.run_until_idle")]:
            page.goto((site / "index.html").as_uri())
            page.fill("input.sidebar-search", words)
            page.keyboard.press("Enter")
            assert page.locator("ul.search li > a").first.inner_text().startswith(first)


@pytest.mark.slow
@pytest.mark.parametrize(("link", "code"), [("other.md#there", 0), ("other.md#elsewhere", 1), ("gone.md", 1)])
def test_a_broken_link_fails_the_build(tmp_path, link, code):
    (tmp_path / "index.md").write_text(f"# Home\n\n[Other]({link})\n\n```{{toctree}}\nother\n```\n")
    (tmp_path / "other.md").write_text("# Other\n\n## There\n")
    script = "import build, pathlib, sys; sys.exit(build.render(*map(pathlib.Path, sys.argv[1:])))"
    done = subprocess.run([sys.executable, "-c", script, tmp_path, tmp_path / "site"], cwd=BUILDER, capture_output=True)
    assert done.returncode == code, done.stderr
