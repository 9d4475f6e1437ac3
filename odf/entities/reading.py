"""How a step reads: from the database, corrected by what the step has written and the database has not yet seen."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import MANYTOONE, ORMExecuteState, Session, lazyload

from odf.core import OdfFrameworkException
from odf.entities.mapping import SESSION, key_of, mapping_of

if TYPE_CHECKING:
    from odf.entities.store import Store


class ReadingSession(Session):
    """The reading half of an `EntitySession`."""

    def __init__(self, store: "Store") -> None:
        super().__init__(store.connect(self), autoflush=False, expire_on_commit=False)
        self.store = store
        self.begin_step(None, None)

    def begin_step(self, owner: str | None, see: Callable[[Any], None] | None) -> None:
        """`owner` is the transaction that new rows belong to. `see` is `Attempt.see`, or `None` in a script."""
        self.owner, self.see = owner, see
        self.read: set[str] = set()
        self.written: set[str] = set()
        """The names of the tables that were read, and of those with changes that are not saved yet."""
        self.gone: set[Any] = set()
        self.unversioned: set[Any] = set()
        """Those that a loader option had read without their version, so that a later change can't be guarded."""
        self._orphans: dict[Any, None] = {}
        self._entities: dict[Any, None] = {}
        self._index: defaultdict[tuple[str, str | None, Any], dict[Any, None]] = defaultdict(dict)
        """By table, field and value. An entity stays listed under the values that it had."""
        self._fetched: dict[tuple[Any, ...], list[Any]] = {}
        self._wanted: tuple[str, str | None, Any] | None = None
        """Set if the next statement is no query, but a look-up by this table, field and value."""

    def track(self, entity: Any) -> None:
        mapping, values = mapping_of(type(entity)), vars(entity)
        values[SESSION], self._entities[entity] = self, None
        if "row_version" not in values:
            self.unversioned.add(entity)
        for field in mapping.lookups:
            self._index[mapping.name, field, values.get(field)][entity] = None

    def forget(self, entity: Any) -> None:
        vars(entity).pop(SESSION, None)
        self._entities.pop(entity, None)

    def having(self, model: Any, field: str | None, value: Any) -> list[Any]:
        """The entities whose `field` has `value`, or without a field all, as this step has left them."""
        mapping = self.store.include(model)
        if (model, field, value) not in self._fetched:
            statement = self.store.selection(model, field, value is None, bool(self.written))
            self._wanted = (mapping.name, field, value)
            self._fetched[model, field, value] = self.scalars(statement, {"value": value}).unique().all()  # type: ignore[assignment]
        found = self.buffered(model, field, value, self._fetched[model, field, value])
        return sorted(found, key=attrgetter(*mapping.key)) if len(found) > 1 else found

    def buffered(self, model: Any, field: str | None, value: Any, stored: Iterable[Any] = ()) -> list[Any]:
        """The same without asking the database: among the `stored` and those in memory."""
        known = self._entities if field is None else self._index.get((mapping_of(model).name, field, value), ())
        return [
            one
            for one in dict.fromkeys([*stored, *known])
            if isinstance(one, model) and one in self._entities and one not in self.gone and one not in self._orphans
            and (field is None or getattr(one, field) == value)
        ]  # fmt: skip

    def held(self, model: Any, field: str, value: Any) -> Any:
        """The entity with this key, if it is in memory."""
        return None if value is None else next(iter(self.buffered(model, field, value)), None)

    def by_key(self, model: Any, key: Any) -> Any:
        mapping, parts = self.store.include(model), key if isinstance(key, tuple) else (key,)
        if len(parts) != len(mapping.key):
            raise TypeError(f"the key of {model.__name__} is ({', '.join(mapping.key)}), and {key!r} was given")
        try:
            parts = tuple(mapping.fields[name].as_key(part) for name, part in zip(mapping.key, parts, strict=True))
        except ValueError:  # no row holds what can't be stored
            return None
        searches = (search(model, mapping.key[0], parts[0]) for search in (self.buffered, self.having))
        return next((one for found in searches for one in found if key_of(one) == parts), None)

    def find(self, model: Any, criteria: tuple[Any, ...], order_by: Any, limit: int | None) -> list[Any]:
        order = () if order_by is None else order_by if isinstance(order_by, list | tuple) else (order_by,)
        key = self.store.include(model).mapper.primary_key
        statement = self.store.selection(model, None, False, bool(self.written))
        return list(self.scalars(statement.where(*criteria).order_by(*order, *key).limit(limit)).unique().all())

    def count(self, model: Any, criteria: tuple[Any, ...]) -> int:
        self.store.include(model)
        return int(self.execute(select(func.count()).select_from(model).where(*criteria)).scalar_one())

    def rows(self, statement: Any) -> list[Any]:
        """Entities if the statement selects just one entity, else tuples."""
        if not isinstance(statement, Select):
            raise OdfFrameworkException("a query is a select(); entities are written with create, update and delete")
        selected = [one["type"] for one in statement.column_descriptions]
        models = [self.store.include(one) for one in selected if isinstance(one, type)]
        result = self.execute(statement.options(lazyload("*")) if self.written and len(models) == 1 else statement)
        return list(result.scalars().unique()) if models and len(selected) == 1 else [tuple(row) for row in result]

    def before_read(self, tables: set[str], is_flushing: bool) -> None:
        wanted, self._wanted = self._wanted, None
        if not (wanted or is_flushing) and (written := sorted(tables & self.written)):
            raise OdfFrameworkException(
                f"this step has written to '{written[0]}', and a query would not see that until the step is committed:"
                " query first, or use get, find_all or a relationship"
            )
        if self.see:
            self.see([wanted] if wanted and wanted[1] and tables == {wanted[0]} else tables)
        self.read |= tables

    def load_late(self, state: ORMExecuteState) -> Any:
        """A relationship that is loaded on first use shows what the step has written until then."""
        if state.is_select and state.is_column_load:
            self._wanted = ("", None, None)
        if not state.is_select or (owner := state.lazy_loaded_from) is None or state.loader_strategy_path is None:
            return None
        relationship: Any = state.loader_strategy_path[-1]
        target, join = relationship.mapper.class_, mapping_of(owner.class_).joins.get(relationship)
        statement: Any = state.statement
        state.statement = statement = statement.order_by(*relationship.mapper.primary_key)
        if join:
            field, own = (join.key, join.foreign_key)[:: 1 if relationship.direction is MANYTOONE else -1]
            self._wanted = (mapping_of(target).name, field, value := getattr(owner.obj(), own))
        elif relationship.secondary is not None:
            self._wanted = ("", None, None)
        if not (self.written and self._wanted):  # only the database can tell what meets a join condition of its own
            return None
        result = state.invoke_statement(statement.options(lazyload("*"))).unique().freeze()
        stored = [one for one in result().scalars() if one not in self.gone]
        rows: Any = [(one,) for one in (self.buffered(target, field, value, stored) if join else stored)]
        return result.with_new_rows(rows)()
