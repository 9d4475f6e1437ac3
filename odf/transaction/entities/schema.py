"""Makes the entity tables match the models, where that can't lose or misread data, and refuses the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from sqlalchemy import Boolean, CheckConstraint, Column, Numeric, UniqueConstraint

from odf.core import UsageError
from odf.store import Database, Link
from odf.transaction.entities import ownership
from odf.transaction.entities.table import Table

_COLUMNS = {
    "sqlite": 'SELECT name, upper(type), NOT "notnull" FROM pragma_table_info(?)',
    "postgresql": """
        SELECT attname, upper(format_type(atttypid, NULL)), NOT attnotnull FROM pg_attribute
        WHERE attrelid = to_regclass(quote_ident(?)) AND attnum > 0 AND NOT attisdropped""",
}
_DEFINITIONS = {
    "sqlite": "SELECT sql FROM sqlite_master WHERE tbl_name = ? AND sql IS NOT NULL",
    "postgresql": """
        WITH own AS (SELECT to_regclass(quote_ident(?)) AS id)
        SELECT conname::text FROM pg_constraint, own WHERE conrelid = id
        UNION ALL SELECT indexrelid::regclass::text FROM pg_index, own WHERE indrelid = id""",
}
_RULE_NAME = re.compile(r"\b(?:ix|uq|fk|ck)_\w*_[0-9a-f]{10}\b")
_WORD = re.compile(r"""'[^']*'|"[^"]*"|\w+\(?""")


@dataclass(frozen=True)
class _Rule:
    """An index or a constraint. Its name holds a digest of what it says, so comparing names compares rules."""

    kind: str
    table: str
    columns: tuple[str, ...]
    body: str

    @property
    def name(self) -> str:
        digest = sha256(f"{self.table} {self.columns} {self.body}".encode()).hexdigest()[:10]
        return f"{self.kind}_{'_'.join(self.columns).encode('ascii', 'ignore').decode().lower()[:40]}_{digest}"

    @property
    def statement(self) -> str:
        if self.kind in ("ix", "uq"):
            return f'CREATE {"UNIQUE " * (self.kind == "uq")}INDEX {self.name} ON "{self.table}" {self.body}'
        key = f'FOREIGN KEY ("{self.columns[0]}") ' if self.kind == "fk" else ""
        return f'ALTER TABLE "{self.table}" ADD CONSTRAINT {self.name} {key}{self.body}'


@dataclass
class _Plan:
    """Columns come before rules, since a foreign key may point at a table that is made later."""

    columns: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def reconcile(database: Database, dialect: Any, tables: list[Table]) -> None:
    with database.read() as link:
        if _plan(link, dialect, tables) == _Plan() and ownership.is_listed(link, _catalog(dialect, tables)):
            return
    with database.write() as link:
        extend(link, dialect, tables)


def extend(link: Link, dialect: Any, tables: list[Table]) -> None:
    """Add what is missing, in the link's open transaction."""
    link.lock_name("schema")
    for name, code in ownership.other_owners(link, _catalog(dialect, tables)).items():
        raise UsageError(
            f"the table {name} in {link.database} belongs to the use case '{code}'; give this use case's entity"
            " another __tablename__"
        )
    plan = _plan(link, dialect, tables)
    if plan.problems:
        raise UsageError(
            f"the entities differ from their tables in {link.database}, and nothing was changed:\n  "
            + "\n  ".join(plan.problems)
            + "\nOnly new tables, indexes and nullable columns are added by themselves. Change the model back, or"
            " stop the workers, back up the database and alter the table to match; docs/entities.md shows how"
        )
    for statement in plan.columns + sorted(plan.rules, key=lambda sql: sql.startswith("ALTER")):
        link.raw.execute(statement)
    ownership.list_tables(link, _catalog(dialect, tables))


def _catalog(dialect: Any, tables: list[Table]) -> ownership.Catalog:
    return {table.name: _references(table, dialect) for table in tables}


def _references(table: Table, dialect: Any) -> list[list[str]]:
    keys = table.shape.table.foreign_keys
    return sorted([key.parent.name, dialect.prefix + key.column.table.name, key.column.name] for key in keys)


def _plan(link: Link, dialect: Any, tables: list[Table]) -> _Plan:
    plan = _Plan()
    for table in tables:
        stored = {name: (kind, bool(null)) for name, kind, null in link.all(_COLUMNS[dialect.name], table.name)}
        present = set(_RULE_NAME.findall(" ".join(link.column(_DEFINITIONS[dialect.name], table.name))))
        rules = {rule.name: rule for rule in _rules(table, dialect)}
        missing = [rule for name, rule in rules.items() if name not in present]
        _plan_additions(plan, table, dialect, stored, missing)
        gone = [name for name in sorted(present) if name not in rules and not name.startswith("ix_")]
        problems = [*_differences(table, dialect, stored), *(f"the model no longer has {name}" for name in gone)]
        problems += [] if stored else _former_names(link, dialect, table, tables)
        plan.problems += [f"{table.shape.model.__name__} ({table.name}): {problem}" for problem in problems]
    return plan


def _former_names(link: Link, dialect: Any, new: Table, tables: list[Table]) -> Iterator[str]:
    """Renaming a class renames its table, which must not hide the rows in the old one."""
    claimed = {dialect.prefix + name for table in tables for name in table.shape.table.metadata.tables}
    for name in sorted(ownership.entity_tables(link).keys() - claimed):
        same = set(link.column(_COLUMNS[dialect.name], name)) <= set(new.shape.table.columns.keys())
        if same and link.all(f'SELECT 1 FROM "{name}" LIMIT 1'):
            yield (
                f"it is new, and looks like {name}, whose rows no class has any more. If the class was renamed, give it"
                f' __tablename__ = "{name.removeprefix(dialect.prefix)}"; if not, rename or drop the old table'
            )


def _plan_additions(plan: _Plan, table: Table, dialect: Any, stored: dict[str, Any], missing: list[_Rule]) -> None:
    new = [column for column in table.shape.table.columns if column.name not in stored]
    inline = [rule for rule in missing if dialect.name == "sqlite" and rule.kind in ("fk", "ck")]  # no ADD CONSTRAINT
    definitions = [_definition(column, dialect, inline) for column in new]
    if stored:
        plan.columns += [f'ALTER TABLE "{table.name}" ADD COLUMN {one}' for one in definitions]
    else:
        checks = [f"CONSTRAINT {rule.name} {rule.body}" for rule in inline if not rule.columns]
        plan.columns.append(f'CREATE TABLE "{table.name}" ({", ".join(definitions + checks)})')
    for rule in missing:
        if stored and rule.kind != "ix" and not any(column.name in rule.columns for column in new):
            plan.problems.append(f"{table.shape.model.__name__} has a new constraint: {rule.statement}")
        elif rule not in inline:
            plan.rules.append(rule.statement)


def _differences(table: Table, dialect: Any, stored: dict[str, tuple[str, bool]]) -> Iterator[str]:
    columns = {one.column.name: (getattr(one.kind, dialect.name), one.column.nullable) for one in table.shape.fields}
    for name in stored.keys() - columns.keys():
        yield f"the model no longer has the column '{name}'"
    for name, wanted in columns.items():
        if name in stored and stored[name] != wanted:
            yield f"'{name}' is {_spelled(*wanted)} in the model and {_spelled(*stored[name])} in the table"
        elif stored and name not in stored and not wanted[1]:
            yield f"the new column '{name}' ({_spelled(*wanted)}) has no value for stored rows; make it nullable"


def _spelled(kind: str, nullable: bool | None) -> str:
    return kind if nullable else f"{kind} NOT NULL"


def _definition(column: Column[Any], dialect: Any, inline: list[_Rule]) -> str:
    default = dialect.ddl_compiler(dialect, None).get_column_default_string(column)
    if isinstance(column.type, Boolean) and str(default).lower() in ("'true'", "'false'"):
        default = default.strip("'")  # SQLite would keep the text, and any text is true
    words = [f'"{column.name}"', _spelled(column.type.compile(dialect), column.nullable)]
    words += ["PRIMARY KEY"] * column.primary_key + [f"DEFAULT ({default})"] * (default is not None)
    return " ".join(words + [f"CONSTRAINT {one.name} {one.body}" for one in inline if one.columns == (column.name,)])


def _rules(table: Table, dialect: Any) -> Iterator[_Rule]:
    model = table.shape.table

    decimals = {field.column.name for field in table.shape.fields if field.kind.declared is Numeric}

    def sql(clause: Any) -> str:
        options = {"include_table": False, "literal_binds": True}
        return str(clause.compile(dialect=dialect, compile_kwargs=options))

    def condition(clause: Any) -> str:
        """SQLite keeps decimals as text, where '9' is above '100'."""
        if dialect.name != "sqlite":
            return sql(clause)
        return _WORD.sub(lambda word: f"({word[0]} + 0)" if word[0].strip('"') in decimals else word[0], sql(clause))

    def key_part(part: Any) -> str:
        """An index serves an ordering only if both put NULL at the same end."""
        return sql(part) + " NULLS FIRST" * (dialect.name == "postgresql" and getattr(part, "nullable", False))

    def index(unique: bool, parts: Any, where: Any = None) -> _Rule:
        body = f"({', '.join(map(key_part, parts))})" + ("" if where is None else f" WHERE {condition(where)}")
        names = tuple(part.name for part in parts if isinstance(part, Column))
        return _Rule("uq" if unique else "ix", table.name, names, body)

    yield index(False, [model.c.transaction_uuid])
    for key in sorted(model.foreign_keys, key=lambda key: key.parent.name):
        target = f'REFERENCES "{dialect.prefix}{key.column.table.name}" ("{key.column.name}")'
        yield _Rule("fk", table.name, (key.parent.name,), f"{target} DEFERRABLE INITIALLY DEFERRED")
        yield index(False, [key.parent])
    for one in model.indexes:
        yield index(bool(one.unique), one.expressions, one.kwargs.get(f"{dialect.name}_where"))
    for constraint in (*model.constraints, *(one for column in model.columns for one in column.constraints)):
        if isinstance(constraint, UniqueConstraint):
            yield index(True, list(constraint.columns))
        elif isinstance(constraint, CheckConstraint) and not getattr(constraint, "_type_bound", False):
            yield _Rule("ck", table.name, (), f"CHECK ({condition(constraint.sqltext)})")
