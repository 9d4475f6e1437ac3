"""`odf entity-migration`."""

from contextlib import closing

import click

from odf.cli.invocation import Invocation


@click.command("entity-migration")
@click.argument("title")
@click.option("--rename", multiple=True, metavar="OLD=NEW", help="Keep the values: order.customer=buyer, or note=memo.")
@click.option("--drop", multiple=True, metavar="NAME", help="Delete the values: order.customer, or a whole table.")
@click.option("--empty", is_flag=True, help="Write a file even if no model has changed, to change rows in it.")
@click.pass_obj
def entity_migration(invocation: Invocation, title: str, rename: list[str], drop: list[str], empty: bool) -> None:
    """Write a migration for the entities that have changed. The next start applies it."""
    from odf.cli.logs import Log
    from odf.core import UsageError
    from odf.entities.drafts import write_migration
    from odf.loading.wiring import Recipe, assemble

    if wrong := [one for one in rename if "=" not in one]:
        raise UsageError(f"--rename takes OLD=NEW, as in order.customer=buyer, and not '{wrong[0]}'")
    renames = {old.strip(): new.rpartition(".")[2].strip() for old, _, new in (one.partition("=") for one in rename)}
    with Log(str), closing(assemble(Recipe(invocation.usecase, invocation.defines))) as engine:
        path = write_migration(engine, title, renames, drop, empty)
    if path is None:
        invocation.say({"path": None}, "No migration is needed: the tables match the models, or a start adds the rest.")
    else:
        todo = "Fill in its TO DO" if "# TO DO" in path.read_text("utf-8") else "Read it"
        invocation.say({"path": str(path)}, f"Wrote {path}. {todo}; the next start applies it.")
