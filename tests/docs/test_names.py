"""The commands, options, methods and alerts that the pages mention exist, also where no example runs them."""

import re
from functools import cache
from pathlib import Path

import click
import pytest

from odf.app import Odf
from odf.cli import main

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("example*/**/README.md")])
COMMAND = re.compile(r"`odf ((?:-[uD] \S+ )*)([a-z][^`#|\n]*)")


@cache
def source():
    files = [file for top in ("odf", "plugins", "example_usecase") for file in (ROOT / top).rglob("*.py")]
    return "\n".join(file.read_text("utf-8") for file in files)


def options_of(words):
    """`None` if there is no such command."""
    command, context, options = main, click.Context(main), set()
    while command:
        options |= {name for one in command.params for name in (*one.opts, *one.secondary_opts)}
        words = words[sum(isinstance(one, click.Argument) for one in command.params) :]
        if not (isinstance(command, click.Group) and words) or words[0].startswith("-"):
            return options
        command, words = command.get_command(context, words[0]), words[1:]
    return None


def wrong_commands(text):
    """With `-u`, a command may be that use case's own."""
    typed = [line for block in re.findall(r"(?ms)^```sh$(.*?)^```$", text) for line in block.splitlines()]
    for chosen, line in COMMAND.findall("\n`".join([text, *typed])):
        options = options_of(line.split())
        if (not chosen) if options is None else set(re.findall(r"(?<!\S)--[a-z-]+", line)) - options:
            yield line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_what_a_page_mentions_exists(page):
    text = page.read_text("utf-8")
    assert list(wrong_commands(text)) == []
    assert [name for name in re.findall(r"`[Oo]df\.(\w+)\(", text) if not hasattr(Odf, name)] == []


def test_a_wrong_command_or_option_is_found():
    assert list(wrong_commands("`odf retry --all`, `odf retry --every`, `odf redo`")) == ["retry --every", "redo"]


def test_every_kind_of_alert_is_listed():
    raised = set(re.findall(r'alert\(\s*"(\w+)"', source()))
    listed = set(re.findall(r"(?m)^\| `alert\.(\w+)`", (ROOT / "docs/how-to/get-alerts.md").read_text("utf-8")))
    assert raised == listed
