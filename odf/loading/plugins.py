"""The plugin manager: built-in features, installed extensions, then the use case."""

import importlib
from importlib import metadata
from typing import Any

import pluggy
from loguru import logger

from odf.core import UsageError, hooks
from odf.loading import hook_calls
from odf.loading.packages import importing

BUILT_IN = [
    "odf.loading.kernel_plugin",
    "odf.manual.plugin",
    "odf.flow.plugin",
    "odf.transaction.plugin",
    "odf.entities.plugin",
    "odf.multiprocess.plugin",
    "odf.recovery.plugin",
    "odf.schedule.plugin",
    "odf.secrets.plugin",
    "odf.retention.plugin",
    "odf.alerts.plugin",
    "odf.insights.plugin",
    "odf.bpmn.plugin",
    "odf.loading.output_plugin",
    "odf.restores.plugin",
]


class Plugins(pluggy.PluginManager):
    """The plugins of one use case.

    `extensions` names the installed ones that were loaded; `broken` has those that could not be.
    """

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
        if getattr(plugin, "__name__", None) in BUILT_IN:
            return None  # theirs all have a hook's name, and pluggy's look at every other name slows each start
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

    def named(self, hook: str) -> dict[str, Any]:
        """For the features below this layer: the dicts that a hook gives, as one."""
        return hook_calls.named(getattr(self.hook, hook))
