"""Writes a migration from what Alembic finds between the models and their tables. It never guesses at a loss."""

import json
import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Column, MetaData, String, Table, types

from odf.core import UsageError
from odf.engine import Engine
from odf.entities import migrations, ownership
from odf.entities.columns import kind_of
from odf.entities.repository import Entities
from odf.entities.upgrade import connection_to, known_tables
from odf.store import Link

_FILE = '''"""{title}

The next start applies this. Indexes and constraints then follow the models.
"""

{imports}


def upgrade(prefix: str) -> None:
{body}
'''
_IMPORTS = {
    "Decimal(": "from decimal import Decimal\n",
    "sa.": "import sqlalchemy as sa",
    "op.": "from alembic import op",
    "change_type(": "\nfrom odf.entities.operations import change_type",
}


def write_migration(
    engine: Engine, title: str, renames: dict[str, str], drops: Collection[str], empty: bool
) -> Path | None:
    """`None` if no migration is needed. A table goes by its short name, and a column as `table.column`."""
    store = engine.container.get(Entities).store
    if not store.tables or not engine.look() or not (folder := migrations.folder_of(store)):
        raise UsageError(f"there are no entity tables in {engine.database} to migrate; the first start makes them")
    with connection_to(store) as (link, connection):
        if due := migrations.pending(store, link):
            raise UsageError(
                f"{due[0]} is not applied to {engine.database} yet. Delete it, or apply it with `odf status`"
            )
        draft = _Draft(store, link, renames, drops)
        lines = draft.lines(connection)
    if not lines and not empty:
        return None
    numbers = [int(found[0]) for file in migrations.files_of(store) if (found := re.match(r"\d+", file.name))]
    slug = "_".join(re.findall(r"[a-z0-9]+", title.lower()))[:60] or "entities"
    path = folder / f"{max(numbers, default=0) + 1:04}_{slug}.py"
    code = "\n".join(line for line in lines if not line.startswith("#"))
    imports = "\n".join(line for sign, line in _IMPORTS.items() if sign in (code or "op.")).strip()
    body = "\n".join(f"    {line}" for line in [*lines, *([] if code else ["pass"])])
    folder.mkdir(exist_ok=True)
    path.write_text(
        _FILE.format(title=json.dumps(title, ensure_ascii=False)[1:-1], imports=imports, body=body), "utf-8"
    )
    return path


class _Draft:
    """Columns and tables keep their stored names in the comparison, and are renamed last."""

    def __init__(self, store: Any, link: Link, renames: dict[str, str], drops: Collection[str]) -> None:
        self._schema, self._link, self._drops, self._renames = store.schema, link, set(drops), renames
        self._stored = {name.removeprefix(store.prefix) for name in ownership.entity_tables(link)}
        self._former = {new: old for old, new in renames.items() if "." not in old}
        self._tables = {
            self._former.get(one.name, one.name): one
            for one in known_tables(store, link, store.tables.values(), self._former)
        }
        for name in (*renames, *drops):
            table, _, column = name.partition(".")
            if table not in self._stored or (column and column not in self._schema.stored_columns(link, table)):
                tables = ", ".join(sorted(self._stored))
                raise UsageError(f"'{name}' is not stored. Name a column as TABLE.COLUMN; the tables are {tables}")
        for old, new in renames.items():
            model = self._tables.get(old.partition(".")[0])
            if model is None or new not in ([one.name for one in model.c] if "." in old else [model.name]):
                raise UsageError(f"--rename {old}={new}: the models have no '{new}' there")
            if new in (self._schema.stored_columns(link, old.partition(".")[0]) if "." in old else self._stored):
                raise UsageError(
                    f"--rename {old}={new}: '{new}' is stored already; drop or rename that in a migration of its own"
                )

    def lines(self, connection: Any) -> list[str]:
        schema, link, wanted = self._schema, self._link, MetaData()
        if not (schema.plan(link, list(self._tables.values())).problems or self._drops or self._renames):
            return []
        for short, table in self._tables.items():
            former = {new: old.partition(".")[2] for old, new in self._renames.items() if old.startswith(f"{short}.")}
            if clash := {one.name for one in table.c} & set(former.values()):
                raise UsageError(f"the model still has the column '{clash.pop()}'; add it again after this migration")
            Table(schema.prefix + short, wanted, *(_plain(one, former.get(one.name, one.name)) for one in table.c))
            if short not in self._stored:
                for problem in schema.former_names(
                    link, table, list(self._tables.values()), {*self._drops, *self._renames}
                ):
                    raise UsageError(f"{table.name}: {problem}")
        options = {
            "include_name": lambda name, kind, parents: (
                kind in ("schema", "column") or (kind == "table" and name in wanted.tables)
            ),
            "compare_type": lambda context, stored, column, old, new: (
                old.compile(context.dialect) != new.compile(context.dialect)
            ),
        }
        found = compare_metadata(MigrationContext.configure(connection, opts=options), wanted)
        changes = [one for group in found for one in (group if isinstance(group, list) else [group])]
        self._refuse_losses(changes)
        changes.sort(key=lambda change: (change[0] == "remove_column", change[0] == "modify_nullable"))
        return [*(line for change in changes for line in self._change(*change)), *self._last_lines()]

    def _refuse_losses(self, changes: list[Any]) -> None:
        def named(action: str) -> set[str]:
            return {f"{self._short(one[2])}.{one[3].name}" for one in changes if one[0] == action}

        if kept := sorted(self._drops - named("remove_column") - (self._stored - self._tables.keys())):
            raise UsageError(f"--drop {kept[0]}: the models still have it")
        hints = []
        for lost in sorted(named("remove_column") - self._drops):
            new = sorted(
                one.partition(".")[2] for one in named("add_column") if one.partition(".")[0] == lost.partition(".")[0]
            )
            hints.append(
                f"\n  --rename {lost}={'|'.join(new) or 'NAME'} keeps its values, and --drop {lost} deletes them"
            )
        if hints:
            raise UsageError(
                f"a column has left its model, and nothing was written. Say what became of it:{''.join(hints)}"
            )

    def _change(self, action: str, *detail: Any) -> Iterator[str]:
        if action == "add_table":
            columns = [f"    {_column(one)}," for one in detail[0].c]
            yield from [
                "op.create_table(",
                f"    {self._name(detail[0].name)},",
                *columns,
                "    if_not_exists=True,",
                ")",
            ]
            return
        table, column = self._name(detail[1]), detail[2]
        if action == "add_column":
            yield f'op.add_column({table}, sa.Column("{column.name}", {_type(column.type)}))'
            yield from () if column.nullable else self._require(detail[1], column.name, column)
        elif action == "remove_column":
            yield from _batch(table, f'drop_column("{column.name}")')
        elif action == "modify_type":
            if _has_own_spelling(declared := self._model_column(detail[1], column).type):
                task = f"give change_type a `convert` to what {type(declared).__name__} stores, and delete this line"
                yield f'raise NotImplementedError("TO DO: {task}")'
            yield f'change_type({table}, "{column}", {_type(detail[-1])})'
        elif action == "modify_nullable" and detail[-1]:
            yield from _batch(table, f'alter_column("{column}", nullable=True)')
        elif action == "modify_nullable":
            yield from self._require(detail[1], column, _plain(self._model_column(detail[1], column), column))

    def _model_column(self, table: str, stored_name: str) -> Any:
        short = self._short(table)
        name = self._renames.get(f"{short}.{stored_name}", stored_name)
        return next(one for one in self._tables[short].c if one.name == name)

    def _require(self, table: str, name: str, column: Any) -> Iterator[str]:
        model = column.info["model"]
        value = model.default.arg if getattr(model.default, "is_scalar", False) else None
        if value is not None and _has_own_spelling(model.type):
            dialect = self._schema.dialect
            spell = model.type.dialect_impl(dialect).bind_processor(dialect)
            is_plain = isinstance(column.type, String | types.Integer)  # which both drivers take as they are
            value = (spell(value) if spell else value) if is_plain else None
        text = repr(value)
        if not isinstance(value, str | int | float | Decimal | dict | list):
            given = isinstance(getattr(model.server_default, "arg", None), str)
            text = f"sa.literal_column({self._schema.default_sql(model)!r})" if given else "None"
        yield from [f"# TO DO: replace None with the `{name}` of stored rows that have none."] * (text == "None")
        yield f'rows = sa.table({self._name(table)}, sa.column("{name}", {_type(column.type)}))'
        yield f'op.execute(rows.update().where(rows.c["{name}"].is_(None)).values({{"{name}": {text}}}))'
        yield from _batch(self._name(table), f'alter_column("{name}", nullable=False)')

    def _last_lines(self) -> Iterator[str]:
        for old, new in sorted(self._renames.items(), key=lambda pair: "." not in pair[0]):
            table, _, column = old.partition(".")
            if column:
                yield f'op.alter_column({self._name(table)}, "{column}", new_column_name="{new}")'
            else:
                yield f"op.rename_table({self._name(old)}, {self._name(new)})"
        yield from (f"op.drop_table({self._name(name)})" for name in sorted(self._drops & self._stored))
        for short, model in self._tables.items():
            if short == model.name and short in self._stored:
                missing, gone = self._schema.rule_changes(self._link, model)
                yield from (
                    f"# {short} gains {one.name[:-11]}: {' '.join(one.body.replace(self._schema.prefix, '').split())}"
                    for one in missing
                )
                yield from (f"# {short} loses {name[:-11]}" for name in gone)

    def _short(self, table: str) -> str:
        return table.removeprefix(self._schema.prefix)

    def _name(self, table: str) -> str:
        return f'f"{{prefix}}{self._short(table)}"'


def _plain(column: Any, name: str) -> Column[Any]:
    """As it is stored, so that the file needs none of the use case's classes."""
    declared = getattr(kind_of(column.type), "declared", String)
    stored = String() if declared is types.Enum else declared()
    if declared is types.Numeric:
        stored = declared(column.type.precision, column.type.scale)
    return Column(name, stored, nullable=column.nullable, primary_key=column.primary_key, info={"model": column})


def _has_own_spelling(declared: Any) -> bool:
    """An `Enum` or a `TypeDecorator` stores something other than the value that the model shows."""
    return isinstance(declared, types.Enum | types.TypeDecorator) and not isinstance(declared, types.Interval)


def _type(declared: Any) -> str:
    is_sized = type(declared) is types.Numeric and (declared.precision, declared.scale) != (None, None)
    return f"sa.Numeric({declared.precision}, {declared.scale})" if is_sized else f"sa.{type(declared).__name__}()"


def _column(column: Any) -> str:
    more = (
        ", primary_key=True, autoincrement=False"
        if column.primary_key
        else ""
        if column.nullable
        else ", nullable=False"
    )
    return f'sa.Column("{column.name}", {_type(column.type)}{more})'


def _batch(table: str, operation: str) -> list[str]:
    return [f"with op.batch_alter_table({table}) as table:", f"    table.{operation}"]
