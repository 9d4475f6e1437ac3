"""What a model class says about its rows, checked once and kept in the form that a step needs."""

import re
import threading
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, Table, inspect
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import MANYTOONE, Mapper, RelationshipProperty
from sqlalchemy.sql import operators

from odf.core import UsageError
from odf.store.database import Row
from odf.transaction.entities.columns import Field
from odf.transaction.entities.relations import Child, Children, Parent, Relation

ENTITY = "odf_entity"
"""In a table's `info`: its model."""
_building = threading.RLock()


class Shape:
    """A row is a tuple in the order of `fields`, which start with the key, the transaction and the version."""

    def __init__(self, model: type) -> None:
        mapper: Mapper[Any] = inspect(model)
        mapper.registry.configure()
        assert isinstance(mapper.local_table, Table)
        self.model, self.mapper, self.table = model, mapper, mapper.local_table
        self.name = self.table.name
        self._check()
        self.fields = [Field(model, mapper.get_property_by_column(one).key, one) for one in self.table.columns]
        self.keys = [field.key for field in self.fields]
        self.plain = set(self.keys) - set(mapper.validators)
        self.lookups = ["transaction_uuid", *(field.key for field in self.fields if field.column.foreign_keys)]
        """The indexed fields that rows are fetched by, besides the key."""
        self.defaults = [field for field in self.fields if field.default]
        self.mutable = any(field.mutable for field in self.fields)
        self.relations = [_relation(self, one) for one in mapper.relationships]
        self.on_delete = [*_dependants(self.table), *self.relations]
        self.owned_by = {
            _foreign_key(one)
            for other in mapper.registry.mappers
            for one in other.relationships
            if one.mapper is mapper and one.cascade.delete_orphan and one.direction is not MANYTOONE
        }
        """The foreign keys without which a row is an orphan, and is deleted."""
        for relation in self.relations:
            setattr(model, relation.name, relation)

    def changes(self, before: Row, after: Row) -> list[int]:
        return [place for place, field in enumerate(self.fields) if field.differs(before[place], after[place])]

    def neighbours(self) -> Iterator[Any]:
        yield from (relation.model for relation in self.on_delete)
        yield from (key.column.table.info.get(ENTITY) for key in self.table.foreign_keys)

    def _check(self) -> None:
        names = [column.name for column in self.table.columns]
        keys = [column.name for column in self.table.primary_key]
        if names[:3] != ["uuid", "transaction_uuid", "row_version"] or keys != ["uuid"]:
            raise ValueError("its key is the inherited `uuid`; mark a business key with unique=True instead")
        if self.table.schema or not all(re.fullmatch(r"\w+", name) for name in (self.name, *names)):
            raise ValueError("a table or column is named with letters, digits and underscores, and has no schema")
        if any(len(constraint.elements) > 1 for constraint in self.table.foreign_key_constraints):
            raise ValueError("a foreign key has one column")
        if not all(key.column.primary_key or key.column.unique for key in self.table.foreign_keys):
            raise ValueError("a foreign key points at a `uuid` or a unique column")
        if computed := [one.key for one in self.mapper.column_attrs if not isinstance(one.columns[0], Column)]:
            raise ValueError(f"'{computed[0]}' is computed in SQL; make it a property or a hybrid_property")


def shape_of(model: type) -> Shape:
    shape: Shape | None = vars(model).get("__odf_shape__")
    if shape is None:
        with _building:
            try:
                shape = model.__odf_shape__ = vars(model).get("__odf_shape__") or Shape(model)  # type: ignore[attr-defined]
            except (SQLAlchemyError, ValueError) as error:
                raise UsageError(f"the entity {model.__name__} can't be stored: {error}") from None
    return shape


def _dependants(table: Table) -> Iterator[Relation]:
    """`ondelete` is carried out in the buffer, where the step can see it, and not by the database."""
    for key in (key for other in table.metadata.tables.values() for key in other.foreign_keys):
        action = (key.ondelete or "").upper()
        if action in ("CASCADE", "SET NULL") and key.column.table is table:
            model, name = key.parent.table.info[ENTITY], _field_of(key.parent)
            yield Relation(name, None, model, name, action == "CASCADE", [], shape_of, _field_of(key.column))


def _field_of(column: Column[Any]) -> str:
    name: str = column.table.info[ENTITY].__mapper__.get_property_by_column(column).key
    return name


def _relation(shape: Shape, declared: RelationshipProperty[Any]) -> Relation:
    kind = Parent if declared.direction is MANYTOONE else Children if declared.uselist else Child
    if declared.collection_class not in (None, list):
        raise ValueError(f"the relationship '{declared.key}' must be a list")
    order = [_sort_key(declared, one) for one in declared.order_by or ()]
    attribute, model = declared.class_attribute, declared.mapper.class_
    return kind(declared.key, attribute, model, _foreign_key(declared), declared.cascade.delete, order, shape_of)


def _foreign_key(declared: RelationshipProperty[Any]) -> str:
    pairs = declared.synchronize_pairs or declared.local_remote_pairs or ()
    key, foreign = sorted(pairs[0], key=lambda column: bool(column.foreign_keys))
    if declared.secondary is not None:
        raise ValueError(f"the relationship '{declared.key}' has a `secondary`; relate both sides to a link entity")
    if key.name != "uuid" or getattr(declared.primaryjoin, "operator", None) is not operators.eq:
        raise ValueError(f"the relationship '{declared.key}' must follow one foreign key to a `uuid`, and no more")
    holder = declared.parent if declared.direction is MANYTOONE else declared.mapper
    return holder.get_property_by_column(foreign).key


def _sort_key(declared: RelationshipProperty[Any], clause: Any) -> tuple[str, bool]:
    modifier = getattr(clause, "modifier", None)
    column = clause.element if modifier in (operators.asc_op, operators.desc_op) else clause
    if not isinstance(column, Column):
        raise ValueError(f"the relationship '{declared.key}' can be ordered only by columns")
    return declared.mapper.get_property_by_column(column).key, modifier is operators.desc_op
