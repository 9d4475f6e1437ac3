"""What odf needs to know of a model, read once from its SQLAlchemy mapper."""

import re
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Column, String, inspect
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import MANYTOONE
from sqlalchemy.sql import operators

from odf.core import UsageError
from odf.entities.columns import Field, kind_of

ENTITY = "odf_entity"
"""In a table's `info`: its model."""
SESSION = "_odf_session"
"""On an entity: its `EntitySession`, which so lives as long as the entity can load a relationship."""
_building = threading.RLock()


class Join(NamedTuple):
    """The field `foreign_key` of `child` holds the field `key` of `parent`. Both are models."""

    child: Any
    foreign_key: str
    parent: Any
    key: str


class Mapping:
    def __init__(self, model: Any) -> None:
        self.model, self.mapper = model, inspect(model)
        mapper = self.mapper
        mapper.registry.configure()
        self.name: str = mapper.base_mapper.local_table.name
        self.tables = {table.name for table in mapper.tables}
        links = [one.secondary for one in mapper.relationships if one.secondary is not None]
        self.link_tables = {table.name for table in links}
        for table in (*mapper.tables, *links):
            _prepare(table)
        order = {column: place for place, column in enumerate(mapper.persist_selectable.columns)}
        self.fields = {
            one.key: Field(model.__name__, one.key, one.columns[-1])
            for one in sorted(mapper.column_attrs, key=lambda one: order.get(one.columns[-1], 0))
            if isinstance(one.columns[-1], Column)
        }
        self.key = [_field(model, column) for column in mapper.primary_key]
        self.plain = {key for key in self.fields if not getattr(model, key).dispatch.set}
        """The fields that no validator or other listener watches."""
        self.made_keys = [self.fields[key] for key in self.key if self.fields[key].has_own_default]
        self.numbered = mapper.base_mapper.local_table.autoincrement_column is not None
        self.defaults = [field for field in self.fields.values() if field.default]
        self.mutable = [field for field in self.fields.values() if field.mutable]

        every = {one: _join(one) for other in mapper.registry.mappers for one in other.relationships}
        self.joins = {one: join for one in mapper.relationships if (join := every[one])}
        """Its relationships that follow one foreign key and no more."""
        self.held_by = {one: join for one, join in every.items() if join and issubclass(model, join.child)}
        """The relationships, of any model, that follow one of its foreign keys."""
        self.linked_by = [one for one in every if one.secondary is not None and issubclass(model, one.mapper.class_)]
        self.owned_by = {
            join.foreign_key
            for one, join in self.held_by.items()
            if one.cascade.delete_orphan and one.direction is not MANYTOONE
        }
        """The foreign keys without which a row is an orphan, and is deleted."""
        self.dependants = list(_dependants(mapper, self.joins))
        """What becomes of the rows that point at a deleted one, beyond SQLAlchemy's cascades: true if they go too."""
        indexed = (key for key in self.fields if mapper.columns[key].foreign_keys or mapper.columns[key].unique)
        self.lookups = {*self.key, "transaction_uuid", *indexed}
        """The fields that rows are fetched by."""
        self.updates_twice = any(one.post_update for one in mapper.relationships)

    def neighbours(self) -> Iterator[Any]:
        yield from (one.class_ for one in self.mapper.base_mapper.self_and_descendants)
        yield from (one.mapper.class_ for one in self.mapper.relationships)
        yield from (join.child for join, _ in self.dependants)


def mapping_of(model: Any) -> Mapping:
    mapping: Mapping | None = vars(model).get("__odf_mapping__")
    if mapping is None:
        from odf.entities import flushing, foreign_keys

        with _building:
            if "__odf_mapping__" not in vars(model):
                try:
                    mapping = Mapping(model)
                except (SQLAlchemyError, ValueError) as error:
                    raise UsageError(f"the entity {model.__name__} can't be stored: {error}") from None
                foreign_keys.watch(mapping)
                flushing.watch(mapping)
                model.__odf_mapping__ = mapping
            mapping = model.__odf_mapping__
    return mapping


def key_of(entity: Any) -> tuple[Any, ...]:
    return tuple(getattr(entity, name) for name in mapping_of(type(entity)).key)


def _prepare(table: Any) -> None:
    """Refuse what can't be stored. A row of a many-to-many table belongs to a transaction, as an entity does."""
    if table.schema or not all(re.fullmatch(r"\w+", one.name) for one in (table, *table.columns)):
        raise ValueError("a table or column is named with letters, digits and underscores, and has no schema")
    if any(len(constraint.elements) > 1 for constraint in table.foreign_key_constraints):
        raise ValueError("a foreign key has one column")
    if not all(key.column.unique or list(key.column.table.primary_key) == [key.column] for key in table.foreign_keys):
        raise ValueError("a foreign key points at a primary key or a unique column")
    for column in table.columns:
        if kind_of(column.type) is None or column.computed is not None:
            raise ValueError(f"'{column.name}' is a column of a kind that is not supported ({column.type!r})")
    if ENTITY not in table.info and "transaction_uuid" not in table.columns:
        table.append_column(Column("transaction_uuid", String, default=_owner))
        table.append_column(Column("row_version", BigInteger, nullable=False, default=1))


def _owner(context: Any) -> str | None:
    session = context.execution_options.get(SESSION)
    return None if session is None else session.owner


def _field(model: Any, column: Any) -> str:
    name: str = inspect(model).get_property_by_column(column).key
    return name


def _join(relationship: Any) -> Join | None:
    condition, sides = relationship.primaryjoin, [relationship.parent.class_, relationship.mapper.class_]
    if relationship.secondary is not None or getattr(condition, "operator", None) is not operators.eq:
        return None
    if relationship.lazy in ("dynamic", "write_only"):  # these are queries
        return None
    step = 1 if relationship.direction is MANYTOONE else -1
    (child, parent), (foreign_key, key) = sides[::step], relationship.local_remote_pairs[0][::step]
    plain = foreign_key.references(key) and all(isinstance(one, Column) for one in (condition.left, condition.right))
    return Join(child, _field(child, foreign_key), parent, _field(parent, key)) if plain else None


def _dependants(mapper: Any, joins: dict[Any, Join]) -> Iterator[tuple[Join, bool]]:
    """`ondelete` is carried out in the session, where the step can see it, and not by the database."""
    for table in mapper.local_table.metadata.tables.values():
        for key in table.foreign_keys if (child := table.info.get(ENTITY)) else ():
            action = (key.ondelete or "").upper()
            extends = key.parent.primary_key and inspect(child).base_mapper is mapper.base_mapper
            if action in ("CASCADE", "SET NULL") and key.column.table in mapper.tables and not extends:
                join = Join(child, _field(child, key.parent), mapper.class_, _field(mapper.class_, key.column))
                yield join, action == "CASCADE"
    for one, join in joins.items():
        lets_go = one.direction is not MANYTOONE and not (one.cascade.delete or one.viewonly)
        if lets_go and inspect(join.child).columns[join.foreign_key].nullable:
            yield join, False
