"""Brings a database up to this release's schema. Version N is the first N scripts, applied in order."""

import re
from pathlib import Path

from odf.core import UsageError
from odf.store.database import Database, Link

SCRIPTS = [Path(__file__).with_name(name) for name in ("baseline.sql", "effects.sql")]


def migrate(database: Database, salt: str) -> str:
    """Apply what is missing, all or nothing, and return the database's salt. A new one gets `salt`."""
    with database.read() as link:
        if _version(link) == len(SCRIPTS):
            return str(link.value("SELECT salt FROM {meta}"))
        database.prepare(link)
    with database.write() as link:
        link.lock_name("schema")
        found = _version(link)
        for script in SCRIPTS[found:]:
            for statement in re.sub(r"--.*", "", script.read_text("utf-8")).split(";")[:-1]:
                link.run(statement)
        if not found:
            link.run("INSERT INTO {meta} VALUES (0, ?, 0)", salt)
        link.run("UPDATE {meta} SET version = ?", len(SCRIPTS))
        return str(link.value("SELECT salt FROM {meta}"))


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
