"""Relationships on an instance. The foreign key is the one truth, so both sides always agree and see the buffer."""

from collections.abc import Callable, Iterable, Iterator, MutableSequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any

from odf.transaction.entities.unit import Unit, connect, unit_of

if TYPE_CHECKING:
    from odf.transaction.entities.shape import Shape


@dataclass(eq=False)
class Relation:
    """Stands in for SQLAlchemy's `attribute`, which the class still gives out for queries."""

    name: str
    attribute: Any
    model: type
    foreign_key: str
    deletes: bool
    order: list[tuple[str, bool]]
    shape_of: Callable[[type], "Shape"]
    key: str = "uuid"
    """The field that `foreign_key` points at."""

    @property
    def target(self) -> "Shape":
        return self.shape_of(self.model)

    def related(self, entity: Any, unit: Unit, fetch: bool = True) -> list[Any]:
        """Without `fetch`, only those that are in memory."""
        value = getattr(entity, self.key)
        found = [] if value is None else unit.having(self.target, self.foreign_key, value, fetch)
        for key, descending in reversed(self.order):
            found.sort(key=lambda one: _rank(getattr(one, key)), reverse=descending)
        return found

    def disown(self, entity: Any, unit: Unit) -> None:
        """`entity` is deleted. Those that can't do without it are left for the database to refuse."""
        if self.target.mapper.columns[self.foreign_key].nullable:
            for other in self.related(entity, unit):
                self.let_go(other)

    def let_go(self, other: Any) -> None:
        setattr(other, self.foreign_key, None)

    def take(self, entity: Any, other: Any) -> None:
        connect(entity, self._checked(other))
        setattr(other, self.foreign_key, entity.uuid)

    def replace(self, entity: Any, others: Iterable[Any]) -> None:
        wanted = dict.fromkeys(others)
        for old in self.related(entity, unit_of(entity)):
            if old not in wanted:
                self.let_go(old)
        for other in wanted:
            self.take(entity, other)

    def _checked(self, other: Any) -> Any:
        if not isinstance(other, self.model):
            raise TypeError(f"'{self.name}' takes {self.model.__name__} entities, not {type(other).__name__}")
        return other


def _rank(value: Any) -> tuple[bool, Any]:
    """As in a query: `None` comes first, and an enum goes by its stored name."""
    return value is not None, value.name if isinstance(value, Enum) else value


class Child(Relation):
    """The one entity that points at this one."""

    def __get__(self, entity: Any, owner: type) -> Any:
        return self.attribute if entity is None else next(iter(self.related(entity, unit_of(entity))), None)

    def __set__(self, entity: Any, other: Any) -> None:
        self.replace(entity, [] if other is None else [other])


class Parent(Child):
    """The entity that this one points at."""

    def related(self, entity: Any, unit: Unit, fetch: bool = True) -> list[Any]:
        key = getattr(entity, self.foreign_key)
        found = None if key is None else unit.get(self.target, key, fetch)
        return [] if found is None else [found]

    def disown(self, entity: Any, unit: Unit) -> None:
        """A parent does not point back."""

    def __set__(self, entity: Any, other: Any) -> None:
        if other is not None:
            connect(entity, self._checked(other))
        setattr(entity, self.foreign_key, None if other is None else other.uuid)


class Children(Relation):
    """The entities that point at this one."""

    def __get__(self, entity: Any, owner: type) -> Any:
        return self.attribute if entity is None else _Collection(self, entity)

    def __set__(self, entity: Any, others: Iterable[Any]) -> None:
        self.replace(entity, others)


class _Collection(MutableSequence[Any]):
    """A live list. Adding to it reads nothing, and its order is that of the relationship, not of the additions."""

    def __init__(self, relation: Relation, owner: Any) -> None:
        self._relation, self._owner = relation, owner

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items())

    def __len__(self) -> int:
        return len(self._items())

    def __getitem__(self, index: Any) -> Any:
        return self._items()[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        items = self._items()
        items[index] = value
        if len(set(items)) < len(items):  # the first half of a swap, which would drop an entity
            raise TypeError(f"'{self._relation.name}' can't be reordered; give it an order_by, or sort a copy")
        self._relation.replace(self._owner, items)

    def __delitem__(self, index: Any) -> None:
        items = self._items()
        del items[index]
        self._relation.replace(self._owner, items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | _Collection) and self._items() == list(other)

    def __add__(self, others: Iterable[Any]) -> list[Any]:
        return [*self, *others]

    def __repr__(self) -> str:
        return repr(self._items())

    def insert(self, index: int, value: Any) -> None:
        self.append(value)

    def append(self, value: Any) -> None:
        self._relation.take(self._owner, value)

    def remove(self, value: Any) -> None:
        if getattr(value, self._relation.foreign_key, None) != self._owner.uuid:
            raise ValueError(f"{value!r} is not in '{self._relation.name}'")
        self._relation.let_go(value)

    def clear(self) -> None:
        self._relation.replace(self._owner, [])

    def _items(self) -> list[Any]:
        return self._relation.related(self._owner, unit_of(self._owner))
