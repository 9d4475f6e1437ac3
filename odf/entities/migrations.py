"""Which of a use case's entity migrations are still to be applied. Alembic is imported only if there are any."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from odf.core import UsageError, UseCase
from odf.entities import ownership, schema
from odf.store import Link

if TYPE_CHECKING:
    from odf.entities.store import Store

FOLDER = "entity_migrations"


def folder_of(store: "Store") -> Path | None:
    """`None` for processes that were opened with `Odf.of`, which have no folder."""
    return next((home / FOLDER for home in store.engine.container.get(UseCase).folders), None)


def files_of(store: "Store") -> list[Path]:
    folder = folder_of(store)
    return sorted(folder.glob("[0-9]*.py")) if folder else []


def pending(store: "Store", link: Link) -> list[Path]:
    files, applied = files_of(store), ownership.applied_migrations(link)
    latest = files[-1].stem if files else ""
    if folder_of(store) and (newer := sorted(name for name in applied if name > latest)):
        raise UsageError(
            f"the entity tables in {link.database} have been through the migration {newer[0]}, which is not in"
            f" {folder_of(store)}. Nothing was changed: run the code that has it, or restore a backup from before it"
        )
    return [file for file in files if file.stem not in applied]


def bring_up_to_date(store: "Store", tables: Collection[Any]) -> None:
    """Apply the pending migrations, and add what the models have gained: all of it or nothing."""
    with store.database.read() as link:
        due, count = pending(store, link), len(ownership.applied_migrations(link))
        is_ready, is_new = not due and store.schema.matches(link, tables), not ownership.entity_tables(link)
    if due and not is_new:
        from odf.entities.upgrade import upgrade

        upgrade(store, tables)
        return bring_up_to_date(store, tables)
    if not is_ready:
        with store.database.write() as link:
            link.lock_name("schema")
            if not ownership.entity_tables(link):  # made from today's models, they need no migration
                ownership.note_migrations(link, {file.stem: store.engine.clock.time() for file in pending(store, link)})
            store.schema.extend(link, tables)
            count = len(ownership.applied_migrations(link))
    if store.migrations is None:
        store.migrations = count
    return None


def preview(store: "Store") -> list[str]:
    """The names of the migrations that a start would apply. Raises if it would refuse the models. Changes nothing."""
    with store.database.read() as link:
        if not (due := pending(store, link)):
            schema.refuse(link, store.schema.plan(link, store.tables.values()).problems)
        return [file.stem for file in due] if ownership.entity_tables(link) else []
