"""What every command is given: the chosen use case, the `-D` settings and a way to print.

`odf` adds `-u`, `-D` and `--json` to each command by itself::

    @click.command()
    @click.pass_obj
    def waiting(invocation: Invocation) -> None:
        with invocation.open() as odf:
            records = odf.records(state="waiting")
        invocation.say(records, table(["ID", "STEP"], [(one.id[:8], one.step) for one in records]))

Raise `odf.core.UsageError` for a user's mistake: it is printed as one message, with exit code 2.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from odf.cli import startup
from odf.cli.text import count, plain, table

if TYPE_CHECKING:
    from odf.app import Odf
    from odf.engine import Engine
    from odf.loading.wiring import Recipe

__all__ = ["Invocation", "count", "plain", "table"]


class Invocation:
    """What a command gets with `click.pass_obj`: the chosen use case, the `-D` settings and a way to print."""

    def __init__(self) -> None:
        self.usecase = "."
        self.defines: dict[str, Any] = {}
        self.json = False
        self._engine: Engine | None = None

    @contextmanager
    def open(self) -> Iterator["Odf"]:
        """The use case and its database, with the log on standard error.

        For a command whose `dry_run` parameter is set, it refuses a database that it would first have to migrate.
        """
        from odf.app import Odf
        from odf.app.unopened import refuse_due_migrations

        with self.unopened() as engine:
            if (context := click.get_current_context(silent=True)) and context.params.get("dry_run"):
                refuse_due_migrations(engine)
            with Odf(engine) as odf:
                yield odf

    @contextmanager
    def unopened(self) -> Iterator["Engine"]:
        """The use case alone. Its database is as it was found, with no upgrade or migration applied."""
        from odf.cli.logs import Log
        from odf.loading.settings import FrameworkSettings
        from odf.loading.wiring import assemble

        with Log(self.mask) as log, closing(assemble(self.recipe())) as engine:
            self._engine = engine
            settings = engine.container.get(FrameworkSettings)
            log.start(settings.log_level, settings.log_format)
            startup.end()
            yield engine

    def recipe(self) -> "Recipe":
        """What `open` loads."""
        from odf.loading.wiring import Recipe

        return Recipe(self.usecase, self.defines)

    def mask(self, text: str) -> str:
        """The text without the secrets that the use case has read so far."""
        return self._engine.mask(text) if self._engine else text

    def say(self, data: object, text: str | Iterable[str]) -> None:
        """Print `data` under `--json`, and otherwise the text or its lines, with control characters made harmless."""
        if self.json:
            sys.stdout.writelines(_pieces(data))
            click.echo()
        else:
            for line in [text] if isinstance(text, str) else text:
                click.echo(plain(line))


def as_json(data: object, indent: int | None = None, ascii: bool = True) -> str:
    from pydantic_core import to_jsonable_python

    plain_data = to_jsonable_python(data, fallback=str, bytes_mode="base64", inf_nan_mode="null")
    return json.dumps(plain_data, indent=indent, ensure_ascii=ascii)


def _pieces(data: object, margin: str = "") -> Iterator[str]:
    """JSON text. An iterator, alone or as a dict's value, is written an item a line, so its length takes no memory."""
    inner = f"\n{margin}  "
    if isinstance(data, Iterator):
        before = "["
        for item in data:
            yield f"{before}{inner}{as_json(item)}"
            before = ","
        yield "[]" if before == "[" else f"\n{margin}]"
    elif isinstance(data, dict) and any(isinstance(value, Iterator) for value in data.values()):
        for place, (key, value) in enumerate(data.items()):
            yield f"{',' if place else '{'}{inner}{json.dumps(key)}: "
            yield from _pieces(value, f"{margin}  ")
        yield f"\n{margin}}}"
    else:
        yield as_json(data, indent=2).replace("\n", f"\n{margin}")
