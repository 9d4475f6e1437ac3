"""The command `odf site`."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from odf_console import cli as console_cli

from odf.cli.commands.database import backup
from odf.cli.invocation import Invocation, table

if TYPE_CHECKING:
    from odf.loading.wiring import Recipe


class SiteInvocation(Invocation):
    """It opens the site's own database, where any other command opens a use case's."""

    def __init__(self, given: Invocation, folder: Path) -> None:
        super().__init__()
        self.defines, self.json, self.folder = given.defines, given.json, folder

    def recipe(self) -> "Recipe":
        from odf_site.settings import recipe

        return recipe(self.folder, self.defines)

    def usecases(self) -> Collection[str]:
        from odf_site.folders import find

        return find(self.folder)


class _BesideSite(SiteInvocation):
    """Its links lead to the site that runs, unless a setting names another address."""

    def recipe(self) -> "Recipe":
        from odf_site.running import Note
        from odf_site.settings import recipe

        note = Note.read(self.folder)
        return recipe(self.folder, self.defines, consoleUrl=note.url if note else "")


class _Group(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.allow_interspersed_args = self.commands.keys().isdisjoint(args[1:])  # options may follow a FOLDER by itself
        return super().parse_args(ctx, args)


@click.group(cls=_Group, invoke_without_command=True, subcommand_metavar="[COMMAND]")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@console_cli.address_options
@click.pass_context
def site(context: click.Context, /, folder: Path, **address: Any) -> None:
    """Run every use case below FOLDER, behind one console.

    Each runs in processes of its own, which are started again when they end. Ctrl-C or SIGTERM lets running steps
    finish, then exits with 0. With a COMMAND, act on that site instead.
    """
    from odf_console.extra import needs_extra

    from odf.cli.stopping import StopSignal

    with needs_extra():
        import httpx2  # noqa: F401

        from odf_site.running import run

        if not context.invoked_subcommand:
            import odf_site.app  # noqa: F401

    if context.invoked_subcommand:
        context.obj = _BesideSite(context.obj, folder)
        context.default_map = {"users": {"add": {"role": ""}, "token": {"role": ""}}}  # none holds everywhere unasked
        return
    with StopSignal() as stop, SiteInvocation(context.obj, folder).open() as odf:
        run(folder, odf, stop, **address)


@site.command()
@click.pass_obj
def status(invocation: SiteInvocation) -> None:
    """List the use cases, each with its state and what needs a person."""
    from odf_site.running import ask

    found, rows, notes = ask(invocation.folder, "GET", "/api/usecases"), [], []
    for one in found:
        counts = [one["status"][name] if one["status"] else "" for name in ("open_errors", "open_tasks")]
        rows.append((one["name"], one["state"], *counts, one["restarts"]))
        notes += [": ".join(filter(None, (one["name"], one["trouble"], one["detail"])))] if one["trouble"] else []
        notes += [f"{one['name']}: The code on disk was refused: {one['refusal']}"] if one["refusal"] else []
    lines = table(["USE CASE", "STATE", "ERRORS", "TASKS", "RESTARTS"], rows) if rows else ["There is no use case yet."]
    invocation.say(found, [*lines, *notes])


_force = click.option("--force", is_flag=True, help="Take the code even if it would hold records.")


@site.command()
@click.argument("name")
@_force
def start(name: str, force: bool) -> None:
    """Start a use case that is new or was stopped, if it passes `check --live`."""
    _command(name, "start", force)


@site.command()
@click.argument("name")
def stop(name: str) -> None:
    """Let a use case's running steps finish, and keep it stopped until `start`."""
    _command(name, "stop")


@site.command()
@click.argument("name")
@_force
def reload(name: str, force: bool) -> None:
    """Run a use case's new code, if that passes `check --live`. Otherwise the old code goes on."""
    _command(name, "reload", force)


@site.command("exec", context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("name")
@click.argument("arguments", nargs=-1, required=True, type=click.UNPROCESSED)
@click.pass_obj
def execute(invocation: SiteInvocation, name: str, arguments: tuple[str, ...]) -> None:
    """Run an odf command on a use case, with the Python and the variables that the site gives it."""
    from odf_console.accounts import Accounts

    from odf.engine import unknown
    from odf_site.folders import find
    from odf_site.member import SiteOptions
    from odf_site.settings import SiteSettings

    found = find(invocation.folder)
    if name not in found:
        raise unknown("use case", name, list(found))
    with invocation.open() as odf:
        terms = SiteOptions(Accounts(odf).url.rstrip("/"), odf.get(SiteSettings))
    command = found[name].command(*["--json"] * invocation.json, *arguments)
    os.execve(command[0], command, terms.environment(found[name]))


site.add_command(console_cli.users)
site.add_command(backup)


def _command(name: str, command: str, force: bool = False) -> None:
    from odf.engine import unknown
    from odf_site.running import ask

    invocation = click.get_current_context().obj
    if name not in (known := invocation.usecases()) and command != "stop":  # whose folder may be gone
        raise unknown("use case", name, list(known))
    answer = ask(invocation.folder, "POST", f"/api/usecases/{name}/{command}", force=force)
    invocation.say(answer, answer["said"])
