"""The `odf` group: finds the commands, gives each the shared options, and turns failures into one message."""

import importlib
import io
import pkgutil
import sys
from collections.abc import Iterator
from typing import Any

import click

from odf.cli import commands, startup
from odf.cli.invocation import Invocation
from odf.cli.text import plain

UNFORESEEN, INTERRUPTED = 70, 130


class Mistake(click.ClickException):
    exit_code = 2


def _remember(context: click.Context, option: click.Parameter, value: Any) -> None:
    invocation = context.ensure_object(Invocation)
    if option.name != "defines":
        if value:
            setattr(invocation, str(option.name), value)
        return
    for define in value:
        key, equals, text = define.partition("=")
        if not (equals and key.strip()):
            raise Mistake(f"-D takes KEY=VALUE, not '{plain(define)}'")
        invocation.defines.pop(key.strip(), None)  # the last one wins, however each is spelled
        invocation.defines[key.strip()] = text


def _shared_options(hidden: bool) -> list[click.Parameter]:
    shared: dict[str, Any] = {"callback": _remember, "expose_value": False, "hidden": hidden}
    where = "The use case: a folder, a properties file or an installed name. By default, the current folder."
    return [
        click.Option(["-u", "--usecase"], metavar="FOLDER|FILE|NAME", help=where, **shared),
        click.Option(["-D", "defines"], metavar="KEY=VALUE", multiple=True, help="Override a setting.", **shared),
        click.Option(["--json"], is_flag=True, help="Print JSON.", **shared),
    ]


def _with_shared_options(command: click.Command) -> click.Command:
    taken = {name for parameter in command.params for name in parameter.opts}
    command.params += [option for option in _shared_options(hidden=True) if taken.isdisjoint(option.opts)]
    for inner in getattr(command, "commands", {}).values():
        _with_shared_options(inner)
    return command


def _built_in() -> Iterator[click.Command]:
    """It imports one module at a time, so a search that ends early spares the rest."""
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        found = [one for one in vars(importlib.import_module(module.name)).values() if isinstance(one, click.Command)]
        nested = [inner for one in found for inner in getattr(one, "commands", {}).values()]
        yield from (command for command in found if command not in nested)


def _entry_points() -> dict[str, Any]:
    from importlib import metadata

    return {entry.name: entry for entry in metadata.entry_points(group="odf.commands")}


def _installed(entry: Any) -> click.Command:
    """The entry point's command, or one that says why it can't be loaded."""
    try:
        command: click.Command = entry.load()
    except Exception as error:
        reason = plain(f"the command '{entry.name}' can't be loaded: {type(error).__name__}: {error}")

        @click.command(entry.name, hidden=True, context_settings={"ignore_unknown_options": True})
        @click.argument("anything", nargs=-1)
        def command(anything: object) -> None:
            raise Mistake(reason)

    return command


class CommandGroup(click.Group):
    """Looks for a command among the built-in ones, then the entry points, then the use case's `odf_cli` hooks."""

    def __call__(self, *args: Any, **options: Any) -> Any:
        """As the whole program, unlike `main`."""
        startup.begin()
        try:
            return self.main(*args, **options)
        finally:
            startup.end()

    def main(self, *args: Any, **options: Any) -> Any:
        return super().main(*args, windows_expand_args=False, **options)  # `note=*` is a value, not a file pattern

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._known(ctx))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = next((one for one in _built_in() if one.name == cmd_name), None) or self._known(ctx).get(cmd_name)
        if command:
            command.short_help = command.get_short_help_str(200)  # wrapped in the list, where click would cut it
        return command and _with_shared_options(command)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing and self.get_command(ctx, args[0]) is None:
            self._add_hooked(ctx, args)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        arguments = list(ctx.args)
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            raise _explained(error, ctx.ensure_object(Invocation), arguments) from error

    def _known(self, context: click.Context) -> dict[str, click.Command]:
        if "odf.commands" not in context.meta:
            ours = {command.name: command for command in _built_in()}
            theirs = {name: _installed(entry) for name, entry in _entry_points().items() if name not in ours}
            context.meta["odf.commands"] = ours | theirs
        known: dict[str, click.Command] = context.meta["odf.commands"]
        return known

    def _add_hooked(self, context: click.Context, args: list[str]) -> None:
        from odf.cli.logs import Log
        from odf.engine import unknown
        from odf.loading.hook_calls import gather
        from odf.loading.packages import find
        from odf.loading.plugins import Plugins
        from odf.loading.usecase import Loaded, Recipe

        lenient = {"ignore_unknown_options": True, "allow_extra_args": True}
        early = click.Command(args[0], lenient, params=_shared_options(hidden=True), add_help_option=False)
        early.make_context(args[0], args[1:], context)  # `-u` may stand after the command
        invocation, known, hooked = context.ensure_object(Invocation), self._known(context), click.Group()
        with Log(str):
            recipe = Recipe(invocation.usecase, invocation.defines)
            chosen = invocation.usecase != "." or find(".", recipe.start)
            gather((Loaded(recipe).plugins if chosen else Plugins()).hook.odf_cli, cli=hooked)
        known |= {**hooked.commands, **known}
        if args[0] not in known:
            raise unknown("command", args[0], sorted(known))


def _explained(error: Exception, invocation: Invocation, arguments: list[str]) -> click.ClickException:
    """The failure as one message. What nobody foresaw keeps its traceback."""
    import traceback

    from odf.core import OdfFrameworkException, UsageError
    from odf.store import Contention, Outage

    if isinstance(error, UsageError | Outage | Contention):
        text, code = str(error), Mistake.exit_code
    elif isinstance(error, OSError) and error.filename:
        text, code = f"{error.filename}: {error.strerror}", Mistake.exit_code
    elif isinstance(error, UnicodeEncodeError) and error.object in arguments:
        text, code = f"the argument '{error.object}' is not text in this terminal's encoding", Mistake.exit_code
    elif isinstance(error, OdfFrameworkException):
        text, code = str(error), 1
    else:
        text, code = "".join(traceback.format_exception(error)).rstrip(), UNFORESEEN
    explained = click.ClickException(plain(invocation.mask(text)))
    explained.exit_code = code  # type: ignore[misc]
    return explained


main = CommandGroup(
    "odf",
    params=_shared_options(hidden=False),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    help="Run business records through bot tasks, and never lose one.",
    epilog="-u, -D and --json may also follow the command. An ID may be cut short, or be a reference.",
)
"""The `odf` command, as a click group."""
click.version_option(package_name="odf-framework", prog_name="odf")(main)
