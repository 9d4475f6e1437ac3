"""What a `ConnectorKey`, a `FormKey` or `BankLingo.ExecuteCommand` can name."""

import importlib
import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

import pluggy
from pydantic import BaseModel

from odf.core import BotTask, Step, TaskError, UsageError
from odf.core.typed import is_model
from odf.engine import Attempt, Engine, TaskNode, as_step, unknown


def _is_task(thing: object) -> bool:
    return isinstance(thing, Step) or (isinstance(thing, type) and issubclass(thing, BotTask))


def _imported(path: str) -> Any:
    module, _, attribute = path.rpartition(".")
    if not module or not all(part.isidentifier() for part in path.split(".")):
        return None
    try:
        return getattr(importlib.import_module(module), attribute, None)
    except ImportError:
        return None


class Commands:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._plugins = cast(Any, engine.container.get(pluggy.PluginManager))
        named: dict[str, Any] = self._plugins.named("odf_commands")
        if odd := [name for name, one in named.items() if not (callable(one) or _is_task(one))]:
            raise UsageError(f"odf_commands: '{odd[0]}' is neither a function nor a bot task")
        self._functions: dict[str, Callable[[Any], Any]] = {k: v for k, v in named.items() if not _is_task(v)}
        self._named_tasks = {name: one for name, one in named.items() if _is_task(one)}

    def __contains__(self, name: str) -> bool:
        return name in self._functions

    def is_async(self, name: str) -> bool:
        return inspect.iscoroutinefunction(self._functions.get(name))

    def call(self, attempt: Attempt, name: str, arguments: Any) -> Any:
        if name not in self._functions:
            raise TaskError("UNKNOWN_COMMAND", self.missing(name), retryable=False)
        return attempt.resolve(self._functions[name](arguments))

    def missing(self, name: str, or_task: bool = False) -> str:
        known = [*self._functions, *(self._tasks if or_task else ())]
        return f"{unknown('command or bot task' if or_task else 'command', name, known)} (see the odf_commands hook)"

    def task(self, name: str) -> Step | None:
        """A bot task by its name in `odf_commands`, its class's name, or a dotted path."""
        found = self._tasks.get(name) or _imported(name)
        return as_step(found) if _is_task(found) else None

    def model(self, name: str) -> type[BaseModel] | None:
        """A pydantic model by its name in a use case's or plugin's module, or by a dotted path."""
        found = [getattr(home, "__dict__", {}).get(name) for _, home in self._plugins.list_name_plugin()]
        models = (one for one in (*reversed(found), _imported(name)) if is_model(one))
        return next((one for one in models if one is not BaseModel), None)

    @cached_property
    def _tasks(self) -> dict[str, Any]:
        graphs = [graph for graph in self._engine.catalog.graphs.values() if graph.format == "python"]
        steps = [node.step for graph in graphs for node in graph.nodes.values() if isinstance(node, TaskNode)]
        homes = [plugin for _, plugin in self._plugins.list_name_plugin()]
        visible = {
            name: one
            for home in homes
            for name, one in getattr(home, "__dict__", {}).items()
            if _is_task(one) and not getattr(one, "__module__", "").startswith("odf.")
        }
        return {step.task.__name__: step.task for step in steps} | visible | self._named_tasks
