"""An injector whose bindings are compiled, once, into plain calls.

Injector resolves each object under one process-wide lock, so a slow constructor would stall every worker thread.
A plan takes no shared lock, finds wiring mistakes before anything runs, and makes `@inject` optional.
"""

import inspect
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints

from injector import (
    CallableProvider,
    ClassProvider,
    Inject,
    Injector,
    InstanceProvider,
    NoScope,
    ScopeDecorator,
    SingletonScope,
)  # fmt: skip
from typing_extensions import is_protocol

from odf.core import UsageError
from odf.core.modules import ResourceScope
from odf.engine.attempt.attempt import current_attempt

T = TypeVar("T")
_INJECT = get_args(Inject[int])[1]
_PLAIN = {"builtins", "datetime", "decimal", "pathlib", "types", "typing", "uuid"}
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class Plan:
    """How the container builds one type.

    `needs` is every type that building it asks for. `fleeting` names one among them that must not be kept.
    """

    build: Callable[[], Any]
    needs: frozenset[Any] = frozenset()
    fleeting: str | None = None


class Container(Injector):
    """The injector that builds tasks. It makes a `Plan` for each type once, and keeps it."""

    def __init__(self, modules: Iterable[Any] = ()) -> None:
        self._plans: dict[Any, Plan] = {}
        self.resources: set[Any] = set()
        self._planning = threading.RLock()
        self.resolvers: list[Callable[[Any], Plan | None]] = []
        """Asked about a type that no module binds."""
        super().__init__(list(modules))

    def get(self, interface: type[T], scope: Any = None) -> T:
        if scope is not None:
            return super().get(interface, scope)
        built: T = self.plan(interface).build()
        return built

    def plan(self, interface: Any, path: tuple[Any, ...] = ()) -> Plan:
        if plan := self._plans.get(interface):
            return plan
        if interface in path:
            raise UsageError(f"these depend on each other in a circle: {' > '.join(map(_name, (*path, interface)))}")
        with self._planning:
            plan = self._plans.get(interface) or self._make(interface, (*path, interface))
            plan = self._plans[interface] = Plan(plan.build, plan.needs | {interface}, plan.fleeting)
            return plan

    def _make(self, interface: Any, path: tuple[Any, ...]) -> Plan:
        if not self.binder.has_explicit_binding_for(interface):
            if plan := self._resolve(interface):
                return plan
            if _needs_binding(interface):
                chain = " > ".join(map(_name, path[:-1])) or "the use case"
                raise UsageError(
                    f"{chain} asks for {_name(interface)}, which no module provides; bind it in odf_modules"
                )
        binding = self.binder.get_binding(interface)[0]
        provider, scope = binding.provider, binding.scope
        scope = scope.scope if isinstance(scope, ScopeDecorator) else scope
        if isinstance(provider, InstanceProvider):
            return Plan(partial(provider.get, self))
        if not isinstance(provider, ClassProvider | CallableProvider) or scope not in (
            NoScope,
            SingletonScope,
            ResourceScope,
        ):
            return Plan(partial(super().get, interface))
        plan = self._call(provider.get(cast(Injector, _Reveal())), path)
        if scope is NoScope:
            return plan
        if plan.fleeting and (scope is SingletonScope or not plan.fleeting.startswith("the resource")):
            raise UsageError(f"{_name(interface)} is kept between steps, so it can't hold {plan.fleeting}")
        if scope is SingletonScope:
            return Plan(once(plan.build), plan.needs)
        self.resources.add(interface)
        return Plan(
            lambda: current_attempt().slot.resource(interface, plan.build),
            plan.needs,
            f"the resource {_name(interface)}",
        )

    def _resolve(self, interface: Any) -> Plan | None:
        return next((plan for resolve in self.resolvers if (plan := resolve(interface))), None)

    def _call(self, target: Any, path: tuple[Any, ...]) -> Plan:
        plans = {}
        for parameter, wanted in _parameters(target):
            optional = parameter.default is not parameter.empty
            if optional and (wanted is None or self._is_unknown(wanted)):
                continue
            if wanted is None:
                raise UsageError(f"{_name(target)}: give the argument '{parameter.name}' a type, so it can be injected")
            plans[parameter.name] = self.plan(wanted, path)
        builds = {name: plan.build for name, plan in plans.items()}
        needs = frozenset().union(*(plan.needs for plan in plans.values()))
        fleeting = min((plan.fleeting for plan in plans.values() if plan.fleeting), default=None)
        if len(builds) == 1:
            [(name, build)] = builds.items()
            return Plan(lambda: target(**{name: build()}), needs, fleeting)
        return Plan(lambda: target(**{name: build() for name, build in builds.items()}), needs, fleeting)

    def _is_unknown(self, wanted: Any) -> bool:
        return not self.binder.has_explicit_binding_for(wanted) and not self._resolve(wanted)


class _Reveal:
    """Stands in for the injector, so that a provider hands over its class or function and doesn't call it."""

    def create_object(self, target: Any) -> Any:
        return target

    call_with_injection = create_object


def once(build: Callable[[], T]) -> Callable[[], T]:
    """A function that calls `build` on first use, and keeps the result. Only its own callers wait for that."""
    built: list[T] = []
    lock = threading.Lock()

    def get() -> T:
        if not built:
            with lock:
                if not built:
                    built.append(build())
        return built[0]

    return get


def _parameters(target: Any) -> Iterable[tuple[inspect.Parameter, Any]]:
    function = inspect.getattr_static(target, "__init__") if isinstance(target, type) else target
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return
    try:
        hints = get_type_hints(function, include_extras=True)
    except NameError as error:
        raise UsageError(f"{_name(target)}: {error}; the types to inject must be importable at run time") from None
    for parameter in list(inspect.signature(function).parameters.values())[isinstance(target, type) :]:
        wanted = hints.get(parameter.name)
        if get_origin(wanted) is Annotated and _INJECT in get_args(wanted):
            wanted = get_args(wanted)[0]
        if parameter.kind not in _VARIADIC:
            yield parameter, wanted


def _needs_binding(interface: Any) -> bool:
    """Injector would silently make `""` of a `str`, or fail much later on an abstract class."""
    kind = get_origin(interface) or interface
    if not isinstance(kind, type) or kind.__module__.partition(".")[0] in _PLAIN:
        return True
    return inspect.isabstract(kind) or is_protocol(kind)


def _name(thing: Any) -> str:
    return str(thing) if get_origin(thing) else getattr(thing, "__name__", str(thing))
