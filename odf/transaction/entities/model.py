"""The base class of a use case's entities."""

import itertools
import os
import re
import sys
import time
from typing import TYPE_CHECKING, Any, Self

from sqlalchemy.orm import Mapped, mapped_column, registry

from odf.core import UsageError
from odf.transaction.entities.shape import ENTITY, shape_of
from odf.transaction.entities.unit import UNIT

_counter = itertools.count()


class TransactionalEntity:
    """A SQLAlchemy declarative model whose rows belong to a transaction.

    `uuid` is its key, made when the object is. `transaction_uuid` is that of the step which creates it, unless it is
    given; `None` makes the row shared. `row_version` rises with each update.
    """

    uuid: Mapped[str] = mapped_column(primary_key=True, sort_order=-3)
    transaction_uuid: Mapped[str | None] = mapped_column(sort_order=-2)
    row_version: Mapped[int] = mapped_column(sort_order=-1)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if vars(cls).get("__abstract__"):
            return
        if parent := next((base for base in cls.__mro__[1:] if "__mapper__" in vars(base)), None):
            raise UsageError(
                f"{cls.__name__} can't extend the entity {parent.__name__}:"
                " put what they share in a base class with `__abstract__ = True`"
            )
        table = getattr(cls, "__tablename__", None) or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        cls.__tablename__ = table  # type: ignore[attr-defined]
        mapper: Any = _registry_for(cls, table).map_declaratively(cls)
        mapper.local_table.info[ENTITY] = cls

    def __new__(cls, *arguments: Any, **values: Any) -> Self:
        shape_of(cls)
        entity = super().__new__(cls)
        vars(entity)["uuid"] = _new_key()
        return entity

    def __init__(self, **values: Any) -> None:
        plain = shape_of(type(self)).plain
        vars(self).update({name: values.pop(name) for name in plain.intersection(values)})
        for name, value in values.items():
            if not hasattr(type(self), name):
                raise TypeError(f"{type(self).__name__} has no field '{name}'")
            setattr(self, name, value)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.uuid}>"

    if not TYPE_CHECKING:  # a type checker would take it to mean that any name may be assigned

        def __setattr__(self, name, value):
            unit, before = vars(self).get(UNIT), vars(self).get(name)
            if unit and name == "uuid" and value != self.uuid:
                raise AttributeError(f"the key of {self!r} can't be changed")
            super().__setattr__(name, value)
            if unit:
                unit.changed(self, name, before)


def _new_key() -> str:
    """A version 7 UUID. Keys rise with time, so new rows go to the end of the index and sort in the order made."""
    now, count, noise = f"{time.time_ns() // 1_000_000:012x}", f"{next(_counter) % 16**7:07x}", os.urandom(6).hex()
    return f"{now[:8]}-{now[8:]}-7{count[:3]}-8{count[3:6]}-{count[6]}{noise[1:]}"


def _registry_for(model: type, table: str) -> registry:
    """Names are looked up within one top-level package, so two use cases can each have an `Email`."""
    package = sys.modules.get(model.__module__.partition(".")[0])
    is_package = getattr(package, "__file__", None) or hasattr(package, "__odf_folder__")
    home = vars(package if is_package else sys.modules.get(model.__module__, sys.modules["__main__"]))
    found: registry | None = home.get("__odf_registry__")
    if found is None or table in found.metadata.tables:  # defined again: by a reload, a notebook or another test
        found = home["__odf_registry__"] = registry()
    return found
