"""How tasks reach entities."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_args, get_origin
from uuid import UUID

from odf.core import OdfFrameworkException, UsageError
from odf.engine import Attempt, Engine, Participant, Plan, Write, current_attempt, running_attempt

if TYPE_CHECKING:
    import sqlalchemy

    from odf.entities.model import TransactionalEntity
    from odf.entities.session import EntitySession
    from odf.entities.store import Store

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

    def get(self, uuid: object) -> E | None:
        """The entity with this primary key, or `None`. For a key of several columns, give a tuple."""
        found: E | None = self._session().by_key(self.model, uuid)
        return found

    def find_all(self, transaction_uuid: str | UUID | EllipsisType | None = ...) -> list[E]:
        """A transaction's entities, by key. For `None` the shared ones, and without an argument all."""
        if transaction_uuid is ...:
            return self._session().having(self.model, None, None)
        owner = None if transaction_uuid is None else str(transaction_uuid)
        return self._session().having(self.model, "transaction_uuid", owner)

    def find(self, *criteria: Any, order_by: Any = None, limit: int | None = None) -> list[E]:
        """The entities that meet SQLAlchemy criteria, such as `Email.sender == address`."""
        return self._session().find(self.model, criteria, order_by, limit)

    def first(self, *criteria: Any, order_by: Any = None) -> E | None:
        """The first entity that `find` would give, or `None`."""
        return next(iter(self.find(*criteria, order_by=order_by, limit=1)), None)

    def count(self, *criteria: Any) -> int:
        """How many entities meet the criteria."""
        return self._session().count(self.model, criteria)

    def query(self, statement: Any) -> list[Any]:
        """Run any `select()`. One of a single entity class gives entities, and any other gives tuples."""
        return self._session().rows(statement)

    def create(self, entity: E) -> E:
        """Store a new entity, with the new entities that it is related to."""
        session = self._session(self._checked(entity))
        session.create(entity)
        self._save(session)
        return entity

    def update(self, entity: E) -> E:
        """Save the changes to an entity. In a step they are saved anyway, if the step itself has read it."""
        session = self._session(self._checked(entity))
        session.adopt(entity)
        self._save(session)
        return entity

    def delete(self, entity: E) -> None:
        """Delete an entity, following its relationships' `cascade` and the `ondelete` of keys that point at it."""
        self.delete_all([entity])

    def delete_all(self, entities: Iterable[E]) -> None:
        """Delete several entities, all or none."""
        doomed = [self._checked(entity) for entity in entities]
        session = self._session(*doomed[:1])
        session.remove([session.adopt(entity) for entity in doomed])
        self._save(session)

    def _checked(self, entity: E) -> E:
        if not isinstance(entity, self.model):
            raise TypeError(f"this repository holds {self.model.__name__} entities, not {type(entity).__name__}")
        return entity

    def _session(self, entity: E | None = None) -> "EntitySession":
        if self._outside is None:
            return current_attempt().part(_Buffer).session
        return self._outside.store.outside(entity)

    def _save(self, session: "EntitySession") -> None:
        if self._outside:
            session.save()


def report_engine(odf: Any) -> "sqlalchemy.Engine":
    """A read-only SQLAlchemy engine on an open `Odf`'s database, for a plain `Session` or pandas.

    It finds each model's table under its full name, and treats values and queries as a repository does.
    """
    entities: Entities = odf.get(Entities)
    return entities.store.for_reports()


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
        from odf.entities.store import Store

        return Store(self.engine, self.prefix, self._is_open)

    @property
    def in_use(self) -> bool:
        return "store" in vars(self)

    def open(self) -> None:
        if self.in_use:
            self.store.open()
        self._is_open = True

    def look(self) -> list[str]:
        """Before a deploy: the migrations that a start would apply. Raises if it would refuse the models."""
        return self.store.look() if self.in_use else []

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

    def of_transaction(self, uuid: str, limit: int) -> dict[str, list[dict[str, Any]]]:
        """The values of a transaction's first entities, by class name."""
        found: dict[str, list[dict[str, Any]]] = {}
        for model, mapping in self.store.models.items() if self.in_use else ():
            if mapping.mapper.inherits is None:
                for row in self.outside(model).find(mapping.model.transaction_uuid == uuid, limit=limit):
                    fields = self.store.include(type(row)).fields
                    found.setdefault(type(row).__name__, []).append({key: getattr(row, key) for key in fields})
        return found

    def outside(self, wanted: Any) -> Repository[Any]:
        """A repository for an entity class, or of a subclass of `Repository`, that commits each write at once."""
        kind = wanted if model_of(wanted) else Repository[wanted]
        repository: Repository[Any] = copy(self.engine.container.get(kind))
        repository._outside = self
        return repository


def running_session(engine: Engine) -> "EntitySession | None":
    attempt = running_attempt()
    return attempt.part(_Buffer).session if attempt and attempt.engine is engine else None


class _Buffer(Participant):
    def __init__(self, attempt: Attempt) -> None:
        self._session = attempt.engine.container.get(Entities).store.session()
        self._session.begin_step(attempt.transaction_uuid, attempt.slot.see)
        self._write: Write | None = None

    @property
    def session(self) -> "EntitySession":
        if self._write:  # a thread has outlived its step, whose session may be serving another by now
            raise OdfFrameworkException("this step has ended, so it can't use entities any more")
        return self._session

    def writes(self) -> list[Write]:
        self._write = self._write or self._session.changes()
        return [self._write] if self._write.touches else []

    def close(self) -> None:
        """A failed step keeps its session, since its handler may look at the entities."""
        if self._write:
            self._session.end_step()
            self._session.store.idle.append(self._session)
