"""What an entity migration can call, beside Alembic's `op`."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from alembic import op
from pydantic import TypeAdapter

from odf.entities.columns import Field

__all__ = ["change_type"]
_NUMBERS = (int, float, Decimal)


def change_type(table: str, column: str, new: Any, convert: Callable[[Any], Any] | None = None) -> None:
    """Give a column another SQLAlchemy type, such as `sa.Numeric()`, and convert each stored value that is not `None`.

    Without `convert`, a value that would change, such as 12.5 as an integer, fails the migration. The databases' own
    casts would round it, or make 0 of a text.
    """
    connection = op.get_bind()
    old = {one["name"]: one for one in sa.inspect(connection).get_columns(table)}[column]
    keys = sa.inspect(connection).get_pk_constraint(table)["constrained_columns"]
    if column in keys:
        raise ValueError(f"'{column}' is the primary key of {table}, so its type can't be changed")
    convert = convert or _exact_conversion(old["type"], new)
    field, rows = Field(table, column, sa.Column(column, new)), []
    key_columns: list[Any] = [sa.column(key) for key in keys]
    stored = sa.column(column, old["type"])
    for value, *key in connection.execute(
        sa.select(stored, *key_columns).select_from(sa.table(table)).where(stored.is_not(None))
    ):
        try:
            row = {column: convert(value)}
        except (ValueError, ArithmeticError):
            raise ValueError(
                f"{table}.{column} is {value!r} in the row {key}, which is no {new.python_type.__name__} as it stands;"
                " give change_type a `convert`"
            ) from None
        field.check(row, connection.dialect, is_new=False)
        rows.append({"odf_value": row[column]} | {f"odf_{name}": part for name, part in zip(keys, key, strict=True)})
    with op.batch_alter_table(table) as altered:
        altered.alter_column(column, nullable=True, server_default=None)
        altered.alter_column(column, type_=new, postgresql_using="NULL")
    update = sa.table(table, sa.column(column, new)).update().values({column: sa.bindparam("odf_value", type_=new)})
    if rows:
        connection.execute(update.where(*(one == sa.bindparam(f"odf_{one.name}") for one in key_columns)), rows)
    if not old["nullable"]:
        with op.batch_alter_table(table) as altered:
            altered.alter_column(column, nullable=False)


def _exact_conversion(old: Any, new: Any) -> Callable[[Any], Any]:
    """It raises `ValueError` where it would lose digits, or have to guess at a unit."""
    if isinstance(new, sa.JSON):
        return json.loads if isinstance(old, sa.String) else lambda value: value
    if (wanted := new.python_type) is str:
        return json.dumps if isinstance(old, sa.JSON) else bytes.decode if old.python_type is bytes else str
    parse = TypeAdapter(wanted).validate_python

    def convert(value: Any) -> Any:
        result, text = parse(value), str(value).strip()
        if wanted in _NUMBERS and not isinstance(value, bool):
            if Decimal(str(result)) != Decimal(text) or re.match(r"[+-]?0\d", text):
                raise ValueError(value)
        elif isinstance(new, sa.DateTime | sa.Date | sa.Time | sa.Interval) and re.fullmatch(r"[+-]?[\d.]+", text):
            raise ValueError(value)
        return result

    return convert
