"""SQLite alters a table by making a new one, copying the rows, dropping the old one and taking its name."""

import re
from typing import Any

from sqlalchemy import JSON, Numeric, Uuid
from sqlalchemy.dialects.sqlite.base import SQLiteDialect

from odf.entities.schema import RULE_NAME

_DROP, _RENAME = re.compile(r'\s*DROP TABLE "?(\w+)"?\s*'), re.compile(r'\s*ALTER TABLE \S+ RENAME TO "?(\w+)"?\s*')
_ATTACHED = (
    "SELECT name, sql FROM sqlite_master WHERE tbl_name = ? AND type IN ('index', 'trigger') AND sql IS NOT NULL"
)


def _unless_entity(method: str) -> Any:
    def reflect(self: Any, connection: Any, table_name: str, *arguments: Any, **options: Any) -> Any:
        stock = getattr(SQLiteDialect, method)
        return [] if table_name.startswith(self.prefix) else stock(self, connection, table_name, *arguments, **options)

    return reflect


class Rebuilding:
    """Part of the dialect that migrations run on.

    Alembic would carry an entity table's rules over by reflection, which loses some and misreads others. So it is shown
    none: odf's own come back from the models, and an index or trigger that someone else made from its stored text.
    """

    ischema_names = SQLiteDialect.ischema_names | {"DECIMAL_TEXT": Numeric, "UUID_TEXT": Uuid, "JSON_TEXT": JSON}
    get_indexes = _unless_entity("get_indexes")
    get_foreign_keys = _unless_entity("get_foreign_keys")
    get_check_constraints = _unless_entity("get_check_constraints")
    prefix: str
    _dropped: tuple[str, list[str]] = ("", [])

    def do_execute(self, cursor: Any, sql: str, parameters: Any, context: Any = None) -> None:
        if (drop := _DROP.fullmatch(sql)) and drop[1].startswith(self.prefix):
            attached = cursor.execute(_ATTACHED, (drop[1],)).fetchall()
            self._dropped = drop[1], [text for name, text in attached if not RULE_NAME.fullmatch(name)]
        if (rename := _RENAME.fullmatch(sql)) and rename[1] == self._dropped[0]:
            # Otherwise a view on the table, which is missing for the moment, would stop the rename.
            for statement in (
                "PRAGMA legacy_alter_table = ON",
                sql,
                "PRAGMA legacy_alter_table = OFF",
                *self._dropped[1],
            ):
                cursor.execute(statement)
            self._dropped = "", []
        else:
            cursor.execute(sql, parameters)
