"""How tasks reach entities."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_args, get_origin
from uuid import UUID

from odf.core import OdfFrameworkException, UsageError
from odf.engine import Attempt, Engine, Participant, Plan, Write, current_attempt
from odf.transaction.entities.changeset import Changeset
from odf.transaction.entities.unit import STORED, UNIT, Unit

if TYPE_CHECKING:
    from odf.transaction.entities.model import TransactionalEntity
    from odf.transaction.entities.store import Store

E = TypeVar("E", bound="TransactionalEntity")


class Repository(Generic[E]):
    """The entities of one class. Inject `Repository[Email]`, or a subclass that names your own queries.

    Writes are saved with the step. `get`, `find_all` and relationships see them before that; the other queries raise
    if the step has written to one of their tables.
    """

    model: type[E]
    _outside: "Entities | None" = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for base in vars(cls).get("__orig_bases__", ()):
            if model := model_of(base):
                cls.model = model

    def get(self, uuid: str | UUID) -> E | None:
        unit, store = self._open()
        found: E | None = unit.get(store.include(self.model), str(uuid))
        return found

    def find_all(self, transaction_uuid: str | UUID | EllipsisType | None = ...) -> list[E]:
        """A transaction's entities, oldest first. For `None` the shared ones, and without an argument all."""
        unit, store = self._open()
        key = None if transaction_uuid is ... else "transaction_uuid"
        return unit.having(store.include(self.model), key, None if transaction_uuid is None else str(transaction_uuid))

    def find(self, *criteria: Any, order_by: Any = None, limit: int | None = None) -> list[E]:
        """The entities that meet SQLAlchemy criteria, such as `Email.sender == address`."""
        unit, store = self._open()
        return store.query(unit, store.selection(self.model, criteria, order_by, limit))

    def first(self, *criteria: Any, order_by: Any = None) -> E | None:
        return next(iter(self.find(*criteria, order_by=order_by, limit=1)), None)

    def count(self, *criteria: Any) -> int:
        unit, store = self._open()
        return int(store.query(unit, store.counting(self.model, criteria))[0][0])

    def query(self, statement: Any) -> list[Any]:
        """Any `select()`: of one entity class, which gives entities, or of columns, which gives tuples."""
        unit, store = self._open()
        return store.query(unit, statement)

    def create(self, entity: E) -> E:
        """Store a new entity, with the new entities that it is related to."""
        if STORED in vars(self._checked(entity)):
            raise OdfFrameworkException(f"{entity!r} is stored already; update it instead")
        unit, store = self._open(entity)
        unit.add(entity)
        self._save(unit, store)
        return entity

    def update(self, entity: E) -> E:
        """Save the changes to an entity. In a step they are saved anyway, if the step itself has read it."""
        unit, store = self._open(self._checked(entity))
        unit.adopt(entity)
        self._save(unit, store)
        return entity

    def delete(self, entity: E) -> None:
        self.delete_all([entity])

    def delete_all(self, entities: Iterable[E]) -> None:
        doomed = [self._checked(entity) for entity in entities]
        unit, store = self._open(*doomed[:1])
        unit.delete(filter(None, map(unit.adopt, doomed)))
        self._save(unit, store)

    def _checked(self, entity: E) -> E:
        if not isinstance(entity, self.model):
            raise TypeError(f"this repository holds {self.model.__name__} entities, not {type(entity).__name__}")
        return entity

    def _open(self, entity: E | None = None) -> tuple[Unit, "Store"]:
        if self._outside is None:
            buffer = current_attempt().part(_Buffer)
            return buffer.unit, buffer.store
        store, own = self._outside.store, vars(entity).get(UNIT) if entity else None
        return own if own and own.store is store and own.outside else Unit(store), store

    def _save(self, unit: Unit, store: "Store") -> None:
        if self._outside:
            changeset = Changeset(unit, store)
            self._outside.engine.commit(lambda changes: changeset.write.apply(changes, None))
            changeset.committed()


def model_of(wanted: Any) -> Any:
    """The entity class of `Repository[Email]` or of a subclass, else `None`."""
    kind = get_origin(wanted) or wanted
    if not (isinstance(kind, type) and issubclass(kind, Repository)):
        return None
    model = getattr(kind, "model", None) or next(iter(get_args(wanted)), None)
    return None if isinstance(model, TypeVar) else model


class Entities:
    """A use case's way to its store, which is made, and SQLAlchemy imported, on first use."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.prefix = engine, f"ds_uc_{engine.database.code}_"
        self._is_open = False

    @cached_property
    def store(self) -> "Store":
        from odf.transaction.entities.store import Store

        return Store(self.engine, self.prefix, self._is_open)

    @property
    def in_use(self) -> bool:
        return "store" in vars(self)

    def open(self) -> None:
        if self.in_use:
            self.store.open()
        self._is_open = True

    def resolve(self, wanted: Any) -> Plan | None:
        """A container's resolver. It builds `Repository[Email]`, and leaves a subclass to be built like any class."""
        if wanted is Repository:
            raise UsageError("say which entities a Repository is for, as in Repository[Email]")
        if (model := model_of(wanted)) is None:
            return None
        self.store.include(model)
        if get_origin(wanted) is None:
            return None
        repository = wanted()
        repository.model = model
        return Plan(lambda: repository)

    def outside(self, wanted: Any) -> Repository[Any]:
        """A repository for an entity class, or of a subclass of `Repository`, that commits each write at once."""
        kind = wanted if model_of(wanted) else Repository[wanted]
        repository: Repository[Any] = copy(self.engine.container.get(kind))
        repository._outside = self
        return repository


class _Buffer(Participant):
    def __init__(self, attempt: Attempt) -> None:
        self.store = attempt.engine.container.get(Entities).store
        self.unit = Unit(self.store, attempt.transaction_uuid, attempt.slot.see)

    def writes(self) -> list[Write]:
        write = Changeset(self.unit, self.store).write
        return [write] if write.touches else []
