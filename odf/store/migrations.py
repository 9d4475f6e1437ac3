"""Brings a database up to this release's schema. Version N is the first N scripts, applied in order."""

import re
from importlib import import_module
from pathlib import Path

from odf.core import UsageError
from odf.store.database import Database, Link

SCRIPTS = [Path(__file__).with_name(name) for name in ("baseline.sql", "effects.sql")]
CONVERSIONS = {"effects.sql": "odf.store.format1"}
"""What SQL can't do to the data. Each module's `convert` runs at its script's line `-- CONVERT`."""
_NAME_TAKEN = "42P07"


def migrate(database: Database, salt: str) -> str:
    """Apply what is missing, all or nothing, and return the database's salt. A new one gets `salt`."""
    with database.read() as link:
        if (found := _version(link)) == len(SCRIPTS):
            return str(link.value("SELECT salt FROM {meta}"))
        database.prepare(link)
        workers = worker_ids(link) if found else []
    dead = database.presence().dead(workers) if workers else []
    with database.write() as link:
        link.lock_name("schema")
        found = _version(link)
        if 0 < found < len(SCRIPTS):
            _have_alone(link, dead)
        for script in SCRIPTS[found:]:
            before, _, after = script.read_text("utf-8").partition("\n-- CONVERT\n")
            _run(link, before)
            if found and script.name in CONVERSIONS:
                import_module(CONVERSIONS[script.name]).convert(link)
            _run(link, after)
        if not found:
            link.run("INSERT INTO {meta} VALUES (0, ?, 0)", salt)
        link.run("UPDATE {meta} SET version = ?", len(SCRIPTS))
        return str(link.value("SELECT salt FROM {meta}"))


def salt_of(database: Database) -> str | None:
    """Of a database that is only looked at, if it has tables."""
    with database.read() as link:
        if 0 < (found := _version(link)) < len(SCRIPTS):
            raise UsageError(f"the database {database} must be upgraded first, which `odf status` or a worker does")
        return str(link.value("SELECT salt FROM {meta}")) if found else None


def _run(link: Link, script: str) -> None:
    for statement in re.sub(r"--.*", "", script).split(";")[:-1]:
        try:
            link.run(statement)
        except link.raw.Error as error:
            if getattr(error, "sqlstate", "") != _NAME_TAKEN and "already" not in str(error):
                raise
            raise UsageError(
                f"the use case '{link.database.code}' needs a name that is taken in {link.database} ({error}), so"
                " nothing was changed. Set another code, or use another database"
            ) from None


def worker_ids(link: Link) -> list[int]:
    return link.column("SELECT id FROM {worker}")


def running_workers(link: Link, dead: list[int]) -> list[str]:
    """Where each runs that is not one of the `dead`. No other can start until this link's commit."""
    if link.database.name == "postgresql":
        link.run("LOCK TABLE {worker}, {txn}, {token}")
        link.run("SET LOCAL idle_in_transaction_session_timeout = 0")  # converting much data keeps it waiting
    rows = link.all("SELECT id, host, pid FROM {worker} ORDER BY id")
    return [f"process {pid} on {host}" for worker, host, pid in rows if worker not in dead]


def _have_alone(link: Link, dead: list[int]) -> None:
    """A worker of the earlier release would misread the new format, so none may be running."""
    if running := running_workers(link, dead):
        raise UsageError(
            f"the database {link.database} must be upgraded, and workers of an earlier release are using it:"
            f" {', '.join(running)}. It was left untouched: stop them first. On a server, one that was killed counts"
            " until its lease has run out"
        )


def tables() -> list[str]:
    """The names of the framework's tables, as they stand in braces."""
    text = "".join(script.read_text("utf-8") for script in SCRIPTS)
    return [name for name in re.findall(r"CREATE TABLE {(\w+)}", text) if f"DROP TABLE {{{name}}}" not in text]


def _version(link: Link) -> int:
    database = link.database
    found: int = link.value("SELECT version FROM {meta}") if database.has_table(link, database.render("{meta}")) else 0
    if found > len(SCRIPTS):
        raise UsageError(
            f"the database {database} was written by a newer release of odf (schema {found}; this one knows"
            f" {len(SCRIPTS)}). It was left untouched: upgrade odf to open it"
        )
    return found
