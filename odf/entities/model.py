"""The base class of a use case's entities."""

import itertools
import os
import re
import sys
import time
from typing import TYPE_CHECKING, Any, ClassVar

from sqlalchemy import Column, ForeignKey, MetaData, PrimaryKeyConstraint, String, Table, event
from sqlalchemy.orm import Mapped, Mapper, mapped_column, registry

from odf.core import UsageError
from odf.entities import foreign_keys
from odf.entities.mapping import ENTITY, SESSION, mapping_of

_counter = itertools.count()


class TransactionalEntity:
    """The base class of an entity: a SQLAlchemy declarative model whose rows belong to a transaction.

    `uuid` is its key, made when the object is, unless the class declares a primary key of its own. `transaction_uuid`
    is that of the step which creates it, unless it is given; `None` makes the row shared. `row_version` rises with each
    update.
    """

    metadata: ClassVar[MetaData]
    """SQLAlchemy's list of the package's tables. Give it to the `Table` of a many-to-many relationship."""
    if TYPE_CHECKING:
        uuid: Mapped[str]
    transaction_uuid: Mapped[str | None] = mapped_column(sort_order=-2)
    row_version: Mapped[int] = mapped_column(sort_order=-1, default=1)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if vars(cls).get("__abstract__"):
            cls.metadata = _registry_for(cls).metadata
            return
        if parent := _parent_of(cls):
            if parent.polymorphic_on is None:
                raise UsageError(
                    f"{cls.__name__} extends the entity {parent.class_.__name__}, which needs a `polymorphic_on` to"
                    " tell their rows apart. To share only columns, use a base class with `__abstract__ = True`"
                )
            home, table = parent.registry, vars(cls).get("__tablename__")
        else:
            table = getattr(cls, "__tablename__", None) or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
            home = _registry_for(cls, table)
        cls.__tablename__ = table  # type: ignore[attr-defined]
        if getattr(cls, "metadata", home.metadata) is not home.metadata:  # a base class of another package has one
            cls.metadata = home.metadata
        mapper: Any = home.map_declaratively(cls)
        cls.metadata = home.metadata
        mapper.local_table.info.setdefault(ENTITY, cls)
        event.listen(cls, "init", _begin)
        foreign_keys.accept_strangers(mapper)

    @classmethod
    def __table_cls__(cls, name: str, metadata: MetaData, *parts: Any, **options: Any) -> Table:
        """Called by SQLAlchemy. A table without a primary key gets `uuid`, or else the key of the entity it extends."""
        if not any(isinstance(one, PrimaryKeyConstraint) or getattr(one, "primary_key", False) for one in parts):
            if parent := _parent_of(cls):
                keys = [
                    Column(one.name, one.type, ForeignKey(one), primary_key=True)
                    for one in parent.local_table.primary_key
                ]
            else:
                keys = [Column("uuid", String, primary_key=True, default=_new_key)]
            parts = (*keys, *parts)
        return Table(name, metadata, *parts, **options)

    @staticmethod
    def __mapper_cls__(model: type, table: Any, **options: Any) -> Mapper[Any]:
        """Called by SQLAlchemy, which then guards each update and delete with `row_version`."""
        if _parent_of(model):
            options.setdefault("polymorphic_identity", None if options.get("polymorphic_abstract") else model.__name__)
        else:
            options |= {"version_id_col": table.c.row_version, "version_id_generator": False}
        options["eager_defaults"] = False  # nothing can be read back before the commit
        return Mapper(model, table, **options)

    def __init__(self, **values: Any) -> None:
        plain = mapping_of(type(self)).plain
        vars(self).update({name: values.pop(name) for name in plain.intersection(values)})
        for name, value in values.items():
            if not hasattr(type(self), name):
                raise TypeError(f"{type(self).__name__} has no field '{name}'")
            setattr(self, name, value)

    def __repr__(self) -> str:
        key = (str(vars(self).get(name)) for name in mapping_of(type(self)).key)
        return f"<{type(self).__name__} {' '.join(key)}>"

    if not TYPE_CHECKING:  # a type checker would take it to mean that any name may be assigned

        def __setattr__(self, name, value):
            if (session := vars(self).get(SESSION)) is None:
                return super().__setattr__(name, value)
            before = session.changing(self, name, value)
            super().__setattr__(name, value)
            return foreign_keys.follow(session, self, name, before)


def _begin(entity: Any, arguments: Any, values: Any) -> None:
    for field in mapping_of(type(entity)).made_keys:
        vars(entity)[field.key] = field.default(None)


def _new_key() -> str:
    """A version 7 UUID. Keys rise with time, so new rows go to the end of the index and sort in the order made."""
    now, count, noise = f"{time.time_ns() // 1_000_000:012x}", f"{next(_counter) % 16**7:07x}", os.urandom(6).hex()
    return f"{now[:8]}-{now[8:]}-7{count[:3]}-8{count[3:6]}-{count[6]}{noise[1:]}"


def _parent_of(model: type) -> Any:
    """The mapper of the entity that this one extends."""
    return next((vars(base)["__mapper__"] for base in model.__mro__[1:] if "__mapper__" in vars(base)), None)


def _registry_for(model: type, table: str = "") -> registry:
    """Names are looked up within one top-level package, so two use cases can each have an `Email`."""
    package = sys.modules.get(model.__module__.partition(".")[0])
    is_package = getattr(package, "__file__", None) or hasattr(package, "__odf_folder__")
    home = vars(package if is_package else sys.modules.get(model.__module__, sys.modules["__main__"]))
    found: registry | None = home.get("__odf_registry__")
    if found is None or table in found.metadata.tables:  # defined again: by a reload, a notebook or another test
        found = home["__odf_registry__"] = registry()
    return found
