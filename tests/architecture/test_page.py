"""docs/architecture.md says what the code and the linter's contracts say."""

import re
import tomllib

from source_files import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")


def first_column(heading):
    """The names in each row of the table whose head starts like this."""
    rows = PAGE.split(f"\n| {heading} |")[1].split("\n\n")[0].splitlines()[2:]
    return [set(re.findall(r"`(\w+)`", row.split("|")[1])) for row in rows]


def test_the_layers_are_those_that_are_checked():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]["contracts"]
    [layers] = [one["layers"] for one in contracts if one.get("containers") == ["odf"]]
    assert first_column("Package") == [set(layer.split(" | ")) for layer in layers]


def test_every_table_is_described():
    scripts = "".join(file.read_text("utf-8") for file in ROOT.glob("odf/store/*.sql"))
    created, dropped = (set(re.findall(rf"{verb} TABLE {{(\w+)}}", scripts)) for verb in ("CREATE", "DROP"))
    assert set().union(*first_column("Table")) == created - dropped


def test_every_file_that_it_names_exists():
    files = [file.as_posix() for folder in ("odf", "plugins", "tests") for file in (ROOT / folder).rglob("*.py")]
    named = set(re.findall(r"`([\w/]+\.py)`", PAGE))
    assert {name for name in named if not any(file.endswith(f"/{name}") for file in files)} == set()
