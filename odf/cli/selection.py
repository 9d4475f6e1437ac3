"""The options that select records, for every command that lists them or acts on them."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from odf.cli.answers import split_pairs

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS: dict[str, dict[str, Any]] = {
    "--process": {"metavar": "NAME", "help": "Only this process."},
    "--step": {"metavar": "NAME", "help": "Only those at this step."},
    "--state": {
        "metavar": "STATE",
        "callback": lambda context, option, text: text and text.lower(),
        "help": "ready, running, waiting, failed, completed or aborted.",
    },
    "--code": {"metavar": "CODE", "help": "Only those with an open error of this code."},
    "--group": {"metavar": "GROUP", "help": "Only those with an open error of this cause; see `odf errors`."},
    "--batch": {"metavar": "NAME", "help": "Only this batch; see `odf batches`."},
    "--since": {"type": click.DateTime(), "metavar": "TIME", "help": "Only those started from then, in local time."},
    "--until": {"type": click.DateTime(), "metavar": "TIME", "help": "Only those started before then."},
    "--where": {
        "metavar": "KEY=VALUE",
        "multiple": True,
        "callback": lambda context, option, pairs: split_pairs(pairs) or None,
        "help": "Only those with this variable, as `odf show` writes it. May be repeated.",
    },
}
FILTERS = [name.removeprefix("--") for name in _OPTIONS]
dry_run = click.option("--dry-run", is_flag=True, help="Only say what would happen.")


def selection(*but: str) -> Callable[[F], F]:
    """The command gets each as a keyword, named as in `Odf.records`."""

    def add(command: F) -> F:
        for name, options in reversed(_OPTIONS.items()):
            command = command if name in but else click.option(name, **options)(command)
        return command

    return add


def selects(options: dict[str, Any]) -> bool:
    return any(options.get(name) is not None for name in FILTERS)
