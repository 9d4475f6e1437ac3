"""The reference pages say what the code does today."""

import pkgutil
import re
import shutil
from importlib import import_module
from pathlib import Path
from runpy import run_path

import pytest
from click.testing import CliRunner
from pydantic.alias_generators import to_camel

from odf.cli import main
from odf.loading.settings import FrameworkSettings

ROOT = Path(__file__).parents[2]


def text(path):
    return (ROOT / path).read_text("utf-8")


def settings_keys():
    """Every field of every class of the framework's that is named `...Settings` and is a pydantic model."""
    for top in ("odf", "plugins"):
        for file in (ROOT / top).rglob("*.py"):
            parts = file.relative_to(ROOT).with_suffix("").parts[top == "plugins" :]
            for name in re.findall(r"(?m)^class (\w+Settings)\(", text(file)):
                yield from map(to_camel, getattr(import_module(".".join(parts)), name).model_fields)


def test_the_cli_page_is_current():
    written = run_path(str(ROOT / "tests/docs/cli_reference.py"))["reference"]()
    assert text("docs/cli.md") == written, "run `python dev.py docs`"


@pytest.mark.parametrize(
    ("page", "form"), [("docs/settings.md", r"(?m)^\|[^|]*`{}`"), ("usecase.properties.example", r"(?m)^#?{}=")]
)
def test_every_setting_is_documented(page, form):
    keys = set(settings_keys())
    assert len(keys) > len(FrameworkSettings.model_fields)
    assert {key for key in keys if not re.search(form.format(key), text(page))} == set()


def test_the_example_properties_run_the_example(tmp_path):
    shutil.copy(ROOT / "usecase.properties.example", tmp_path / "usecase.properties")
    result = CliRunner().invoke(main, ["-u", str(tmp_path), "run"])
    assert result.exit_code == 0, result.output
    assert "1 manual task" in result.stdout
    assert any((tmp_path / ".odf" / "outbox").iterdir())


def test_each_name_in_the_java_table_exists():
    names = re.findall(r"`((?:odf|injector)\.[a-z][\w.]+)`", text("docs/java-names.md"))
    assert len(names) > 40
    for name in names:
        pkgutil.resolve_name(name)


def test_the_readme_lists_every_page():
    pages = {page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md")}
    assert pages - set(re.findall(r"\]\((docs/[^)#]+)", text("README.md"))) == set()
