"""The plugin manager: built-in features, installed extensions, then the use case."""

import importlib
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Any

import pluggy
from loguru import logger

from odf.core import UsageError, hooks
from odf.loading.packages import importing

BUILT_IN = [
    "odf.loading.kernel_plugin",
    "odf.manual.plugin",
    "odf.flow.plugin",
    "odf.transaction.plugin",
    "odf.transaction.entities.plugin",
    "odf.multiprocess.plugin",
    "odf.recovery.plugin",
    "odf.schedule.plugin",
    "odf.secrets.plugin",
    "odf.retention.plugin",
    "odf.insights.plugin",
    "odf.bpmn.plugin",
    "odf.loading.output_plugin",
    "odf.restores.plugin",
]


class Plugins(pluggy.PluginManager):
    """`extensions` names the installed ones that were loaded; `broken` has those that could not be."""

    def __init__(self) -> None:
        super().__init__("odf")
        self.add_hookspecs(hooks)
        self.extensions: set[str] = set()
        self.broken: dict[str, UsageError] = {}
        for name in BUILT_IN:
            self.register(importlib.import_module(name), name)
        for entry in metadata.entry_points(group="odf"):
            try:
                with importing(f"the extension '{entry.name}'"):
                    self.add(entry.load(), entry.name)
                self.extensions.add(entry.name)
            except UsageError as error:
                self.broken[entry.name] = error
                logger.warning("{}; going on without it", error)

    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        """A function with a hook's name counts even if `@hookimpl` was forgotten."""
        if name in vars(self.hook) and callable(getattr(plugin, name)):
            return super().parse_hookimpl_opts(plugin, name) or pluggy.HookimplOpts()  # type: ignore[typeddict-item]
        return super().parse_hookimpl_opts(plugin, name)

    def add(self, plugin: object, name: str) -> None:
        """Register all of a plugin's hooks, or none."""
        if self.is_registered(plugin):
            return
        while self.has_plugin(name):
            name += "'"
        try:
            self.register(plugin, name)
            self.check_pending()
        except pluggy.PluginValidationError as error:
            self.unregister(plugin, name)
            raise UsageError(f"plugin '{name}': {' '.join(str(error).split())}") from None

    def gather(self, hook: str, kind: Any = object, **arguments: object) -> list[Any]:
        """Each plugin's answer, the use case's last. A hook that raises, or gives another kind, is named."""
        answers = []
        for one in getattr(self.hook, hook).get_hookimpls():
            with importing(f"{hook} of '{one.plugin_name}'"):
                answer = one.function(*[arguments[name] for name in one.argnames])
                if answer is not None and not isinstance(answer, kind):
                    wanted = "dict" if kind is Mapping else "list"
                    raise UsageError(f"{hook} of '{one.plugin_name}' must return a {wanted}, not {answer!r:.80}")
                answers += [] if answer is None else [list(answer) if kind is Iterable else answer]
        return answers

    def listed(self, hook: str) -> list[Any]:
        return [item for answer in self.gather(hook, Iterable) for item in answer]

    def named(self, hook: str) -> dict[str, Any]:
        return {name: item for answer in self.gather(hook, Mapping) for name, item in answer.items()}
