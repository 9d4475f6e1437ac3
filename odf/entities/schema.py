"""Compares the entity tables with the models, and adds what can't lose or misread data.

Indexes and constraints always come from the models. A migration only has to change tables, columns and rows.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from sqlalchemy import Boolean, CheckConstraint, Column, Numeric, Table, UniqueConstraint
from sqlalchemy.sql import operators

from odf.core import UsageError
from odf.entities import ownership
from odf.entities.columns import kind_of
from odf.entities.dialects import plain_dialect
from odf.entities.mapping import ENTITY
from odf.store import Link

_COLUMNS = {
    "sqlite": 'SELECT name, upper(type), NOT "notnull", pk > 0 FROM pragma_table_info(?)',
    "postgresql": """
        SELECT attname, upper(format_type(atttypid, NULL)), NOT attnotnull, attnum IN (
            SELECT unnest(conkey) FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p'
        ) FROM pg_attribute
        WHERE attrelid = to_regclass(quote_ident(?)) AND attnum > 0 AND NOT attisdropped""",
}
_DEFINITIONS = {
    "sqlite": "SELECT sql FROM sqlite_master WHERE tbl_name = ? AND sql IS NOT NULL",
    "postgresql": """
        WITH own AS (SELECT to_regclass(quote_ident(?)) AS id)
        SELECT conname::text FROM pg_constraint, own WHERE conrelid = id
        UNION ALL SELECT indexrelid::regclass::text FROM pg_index, own WHERE indrelid = id""",
}
RULE_NAME = re.compile(r"\b(?:ix|uq|fk|ck)_\w*_[0-9a-f]{10}\b")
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
class Plan:
    """Columns come before rules, since a foreign key may point at a table that is made later."""

    columns: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """The differences that need a migration."""


class Schema:
    def __init__(self, database: str, prefix: str) -> None:
        self.dialect, self.prefix, self._is_sqlite = plain_dialect(database), prefix, database == "sqlite"

    def matches(self, link: Link, tables: Collection[Table]) -> bool:
        return self.plan(link, tables) == Plan() and ownership.is_listed(link, self._catalog(tables))

    def extend(self, link: Link, tables: Collection[Table], migrating: bool = False) -> None:
        """Add what is missing, in the link's open transaction. A constraint on stored rows needs `migrating`."""
        link.lock_name("schema")
        for name, code in ownership.other_owners(link, self._catalog(tables)).items():
            raise UsageError(
                f"the table {name} in {link.database} belongs to the use case '{code}'; give this use case's entity"
                " another __tablename__"
            )
        plan = self.plan(link, tables, migrating)
        refuse(link, plan.problems)
        for statement in plan.columns + sorted(plan.rules, key=lambda sql: sql.startswith("ALTER")):
            link.raw.execute(statement)
        ownership.list_tables(link, self._catalog(tables))

    def plan(self, link: Link, tables: Collection[Table], migrating: bool = False) -> Plan:
        plan = Plan()
        for table in tables:
            name, stored = self.prefix + table.name, self.stored_columns(link, table.name)
            missing, gone = self.rule_changes(link, table)
            new = [column for column in table.columns if column.name not in stored]
            problems = [
                *self.differences(table, stored),
                *(f"the model no longer has {one}" for one in gone if one[:2] != "ix"),
            ]
            if stored:
                plan.columns += [f'ALTER TABLE "{name}" ADD COLUMN {self._addition(one, missing)}' for one in new]
            else:
                plan.columns.append(self.creation(table, name))
                problems += self.former_names(link, table, tables)
            for rule in missing:
                if stored and not migrating and rule.kind != "ix" and not any(one.name in rule.columns for one in new):
                    problems.append(f"it has a new constraint: {rule.statement}")
                elif not self.is_inline(rule.name):
                    plan.rules.append(rule.statement)
            label = getattr(table.info.get(ENTITY), "__name__", table.name)
            plan.problems += [f"{label} ({name}): {problem}" for problem in problems]
        return plan

    def stored_columns(self, link: Link, table: str) -> dict[str, str]:
        rows = link.all(_COLUMNS[self.dialect.name], self.prefix + table)
        return {name: _spelled(kind, nullable, is_key) for name, kind, nullable, is_key in rows}

    def stored_text(self, link: Link, table: Table) -> str:
        return " ".join(link.column(_DEFINITIONS[self.dialect.name], self.prefix + table.name))

    def rule_changes(self, link: Link, table: Table) -> tuple[list[_Rule], list[str]]:
        """The model's rules that the table lacks, and the names of the table's that the model lacks."""
        present, rules = (
            set(RULE_NAME.findall(self.stored_text(link, table))),
            {one.name: one for one in self._rules(table)},
        )
        return [rule for name, rule in rules.items() if name not in present], sorted(present - rules.keys())

    def is_inline(self, rule: str) -> bool:
        """SQLite takes a foreign key or a check only with its table or column."""
        return self._is_sqlite and rule.startswith(("fk", "ck"))

    def creation(self, table: Table, name: str) -> str:
        rules = list(dict.fromkeys(self._rules(table)))
        parts = [self._definition(column, rules) for column in table.columns]
        parts += [f"PRIMARY KEY ({quoted(one.name for one in table.primary_key)})"] * bool(table.primary_key)
        parts += [f"CONSTRAINT {one.name} {one.body}" for one in rules if self.is_inline(one.name) and not one.columns]
        return f'CREATE TABLE "{name}" ({", ".join(parts)})'

    def default_sql(self, column: Column[Any]) -> str | None:
        default: str | None = self.dialect.ddl_compiler(self.dialect, None).get_column_default_string(column)
        if default and isinstance(column.type, Boolean) and default.lower() in ("'true'", "'false'"):
            return default.strip("'")  # SQLite would keep the text, and any text is true
        return default

    def _catalog(self, tables: Collection[Table]) -> ownership.Catalog:
        def entry(key: Any) -> list[str]:
            extends = (
                ENTITY in key.parent.table.info and "row_version" not in key.parent.table.c and key.parent.primary_key
            )
            return [key.parent.name, self.prefix + key.column.table.name, key.column.name] + [ownership.BASE] * extends

        return {self.prefix + table.name: sorted(map(entry, table.foreign_keys)) for table in tables}

    def former_names(
        self, link: Link, new: Table, tables: Collection[Table], told: Collection[str] = ()
    ) -> Iterator[str]:
        """Renaming a class renames its table, which must not hide the rows in the old one."""
        claimed = {self.prefix + name for table in tables for name in (*table.metadata.tables, *told)}
        for name in sorted(ownership.entity_tables(link).keys() - claimed):
            short = name.removeprefix(self.prefix)
            old = self.stored_columns(link, short).keys() - {"uuid", "transaction_uuid", "row_version"}
            lost = old - {column.name for column in new.columns}
            if (not lost or 2 * len(lost) < len(old)) and link.all(f'SELECT 1 FROM "{name}" LIMIT 1'):
                yield (
                    f"it is new, and looks like {name}, whose rows no class has any more. If the class was renamed,"
                    f' give it __tablename__ = "{short}", or migrate with --rename {short}={new.name}. If not, migrate'
                    f" with --drop {short}"
                )

    def differences(self, table: Table, stored: dict[str, str]) -> Iterator[str]:
        for name in stored.keys() - {column.name for column in table.columns}:
            yield f"the model no longer has the column '{name}'"
        for column in table.columns:
            name, wanted = column.name, _spelled(column.type.compile(self.dialect), column.nullable, column.primary_key)
            if name in stored and stored[name] != wanted:
                yield f"'{name}' is {wanted} in the model and {stored[name]} in the table"
            elif stored and name not in stored and not column.nullable:
                yield f"the new column '{name}' ({wanted}) has no value for stored rows"

    def _addition(self, column: Column[Any], rules: list[_Rule]) -> str:
        """SQLite can't add a column whose default is the time, and `create` sets that anyway."""
        return re.sub(r" DEFAULT \((CURRENT_TIMESTAMP|now\(\))\)", "", self._definition(column, rules))

    def _definition(self, column: Column[Any], rules: list[_Rule]) -> str:
        words = [f'"{column.name}"', _spelled(column.type.compile(self.dialect), column.nullable, False)]
        words += [f"DEFAULT ({default})"] if (default := self.default_sql(column)) is not None else []
        inline = [one for one in rules if self.is_inline(one.name) and one.columns == (column.name,)]
        return " ".join(words + [f"CONSTRAINT {one.name} {one.body}" for one in inline])

    def _rules(self, model: Table) -> Iterator[_Rule]:
        """Stored names hold digests of these texts, so the texts must not change."""
        name = self.prefix + model.name
        decimals = {one.name for one in model.columns if (kind := kind_of(one.type)) and kind.declared is Numeric}

        def sql(clause: Any) -> str:
            options = {"include_table": False, "literal_binds": True}
            return str(clause.compile(dialect=self.dialect, compile_kwargs=options))

        def condition(clause: Any) -> str:
            """SQLite keeps decimals as text, where '9' is above '100'."""
            if not self._is_sqlite:
                return sql(clause)
            return _WORD.sub(
                lambda word: f"({word[0]} + 0)" if word[0].strip('"') in decimals else word[0], sql(clause)
            )

        def key_part(part: Any) -> str:
            """An index serves an ordering only if both put NULL at the same end."""
            return sql(part) + " NULLS FIRST" * (not self._is_sqlite and getattr(part, "nullable", False))

        def index(unique: bool, parts: Any, where: Any = None) -> _Rule:
            body = f"({', '.join(map(key_part, parts))})" + ("" if where is None else f" WHERE {condition(where)}")
            return _Rule(
                "uq" if unique else "ix", name, tuple(one.name for one in parts if isinstance(one, Column)), body
            )

        if "transaction_uuid" in model.c:
            yield index(False, [model.c.transaction_uuid])
        for key in sorted(model.foreign_keys, key=lambda key: key.parent.name):
            target = f'REFERENCES "{self.prefix}{key.column.table.name}" ("{key.column.name}")'
            if ENTITY not in model.info and (key.ondelete or "").upper() == "CASCADE":  # no session holds a link's row
                target += " ON DELETE CASCADE"
            yield _Rule("fk", name, (key.parent.name,), f"{target} DEFERRABLE INITIALLY DEFERRED")
            if key.parent is not next(iter(model.primary_key), None):
                yield index(False, [key.parent])
        for one in model.indexes:
            yield index(bool(one.unique), one.expressions, one.kwargs.get(f"{self.dialect.name}_where"))
        for constraint in (*model.constraints, *(one for column in model.columns for one in column.constraints)):
            if isinstance(constraint, UniqueConstraint):
                yield index(True, list(constraint.columns))
            elif isinstance(constraint, CheckConstraint) and not _comes_with_type(constraint):
                yield _Rule("ck", name, (), f"CHECK ({condition(constraint.sqltext)})")


def refuse(link: Link, problems: list[str]) -> None:
    if problems:
        raise UsageError(
            f"the entities differ from their tables in {link.database}, and nothing was changed:\n  "
            + "\n  ".join(problems)
            + "\nOnly new tables, indexes and nullable columns are added by themselves. Change the model back, or"
            " write a migration to alter the table: odf entity-migration NAME"
        )


def quoted(names: Any) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _comes_with_type(constraint: CheckConstraint) -> bool:
    """The check of an `Enum` or a `Boolean` with `create_constraint`. `Field` checks their values."""
    columns = list(constraint.columns)
    is_list = getattr(constraint.sqltext, "operator", None) is operators.in_op
    return is_list and len(columns) == 1 and getattr(columns[0].type, "create_constraint", False)


def _spelled(kind: str, nullable: bool | None, is_key: bool) -> str:
    return kind + " NOT NULL" * (not nullable) + " PRIMARY KEY" * is_key
