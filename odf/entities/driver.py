"""What stands in for the database under an `EntitySession`: a read borrows a link, and a write is only noted."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from odf.core import OdfFrameworkException
from odf.entities.mapping import ENTITY, SESSION
from odf.entities.writes import Insert


class Connection:
    """The part of a DB-API connection, and of its cursor, that SQLAlchemy uses once `Diverting` has had a statement."""

    description, rowcount, lastrowid, rows = None, -1, None, ()

    def cursor(self) -> "Connection":
        return Connection()

    def fetchall(self) -> Sequence[Any]:
        rows, self.rows = self.rows, ()
        return rows

    def fetchone(self) -> Any:
        row, self.rows = next(iter(self.rows), None), self.rows[1:]
        return row

    def close(self) -> None:
        """There is nothing to close, commit or roll back."""

    commit = rollback = close


class Diverting:
    """Part of a dialect. On a connection that no `EntitySession` owns, it changes nothing."""

    def do_execute(self, cursor: Any, sql: str, parameters: Any, context: Any = None) -> None:
        if (session := context.execution_options.get(SESSION)) is None:
            super().do_execute(cursor, sql, parameters, context)  # type: ignore[misc]
        elif context.is_crud or context.is_text:
            self.do_executemany(cursor, sql, [parameters], context)
        else:
            session.before_read(context.compiled.tables, session.write is not None)
            cursor.description, cursor.rows = session.store.fetch(sql, parameters)

    def do_executemany(self, cursor: Any, sql: str, rows: Any, context: Any = None) -> None:
        if (session := context.execution_options.get(SESSION)) is None:
            return super().do_executemany(cursor, sql, rows, context)  # type: ignore[misc, no-any-return]
        if (write := session.write) is None or context.is_text:
            raise OdfFrameworkException(
                "entities are written with create, update and delete, and flushed with the step"
            )
        table, cursor.rowcount = context.compiled.statement.table, len(rows)
        if context.isupdate and ENTITY in table.info and "row_version" in table.c and "row_version" not in sql:
            raise OdfFrameworkException(f"an update of '{table.name}' in SQL could be overwritten; change the entity")
        write.touches |= {table.name}
        if context.isinsert:
            write.looked_first |= table.name in session.read
        if context.isinsert and not write.in_order and (statement := _repeatable(sql, len(rows[0]))):
            write.inserts.setdefault(statement, []).extend(rows)
            return None
        name = getattr(table.info.get(ENTITY), "__name__", table.name)
        for row, named in zip(rows, context.compiled_parameters, strict=True):
            key = " ".join(str(named.get(f"{table.name}_{one.name}", named.get(one.key))) for one in table.primary_key)
            single = (sql, row, f"<{name} {key}>")
            if not context.isdelete:
                write.others.append(single)
            elif key not in session.replaced or all(single[2] != other[2] for other in write.others):
                # In a table that points at itself, SQLAlchemy would delete the row that it has just replaced.
                (write.others if write.in_order else write.deletes).append(single)
        return None

    def is_disconnect(self, *arguments: Any) -> bool:
        """odf's own pool sees to that."""
        return False


@lru_cache(512)
def _repeatable(sql: str, width: int) -> Insert | None:
    """An insert in the form that takes many rows, unless a default has put SQL of its own among the values."""
    head, values, marks = sql.partition(" VALUES ")
    if not re.fullmatch(r"\((?:(?:\?|\$\d+)(?:::[A-Z ]+)?(?:, )?)+\)", marks):
        return None
    return head + values, f"({','.join('?' * width)})"
