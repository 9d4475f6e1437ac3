"""Writes docs/cli.md from the commands' own help."""

from pathlib import Path

import click

from odf.cli import main

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"
INTRODUCTION = """\
# Command line

Every `odf` command and option. `python dev.py docs` writes this page from the commands' help.

- `-u`, `-D` and `--json` may stand before or after the command.
- An id may be cut to its first four characters, or to as many more as tell it from the others.
- `--json` prints the typed models of the `Odf` API, a list as an array and a `Decimal` as a string. The log goes to
  standard error, so standard output holds only the JSON.
- A use case or an extension adds commands with [`odf_cli`](how-to/package-a-use-case.md#add-a-command).

| Exit code | Meaning |
|---|---|
| 0 | Done |
| 1 | `run`: a process is stopped |
| 2 | A mistake in the command, the settings, the wiring or the input; or the database is out of reach |
| 3 | `run`: an error is open with no manual task, or a retry or a circuit breaker holds work |
| 70 | An unforeseen exception, printed with its traceback |
| 130, 143 | Stopped by Ctrl-C or SIGTERM; `serve` exits with 0 instead |
"""


def sections(context):
    yield f"\n## {context.command_path}\n\n```text\n{context.get_help()}\n```\n"
    group = context.command
    for name in group.list_commands(context) if isinstance(group, click.Group) else ():
        if not (command := group.get_command(context, name)).hidden:
            yield from sections(click.Context(command, context, name))


def reference():
    return INTRODUCTION + "".join(
        sections(click.Context(main, None, "odf", terminal_width=110, **main.context_settings))
    )


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
