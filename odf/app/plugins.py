"""The plugin manager: built-in features, installed extensions, then the use case."""

import importlib
from importlib import metadata
from typing import Any

import pluggy
from loguru import logger

from odf.app.packages import importing
from odf.core import UsageError, hooks

BUILT_IN = [
    "odf.app.basics",
    "odf.manual.plugin",
    "odf.transaction.plugin",
    "odf.transaction.entities.plugin",
    "odf.multiprocess.plugin",
    "odf.recovery.plugin",
    "odf.schedule.plugin",
    "odf.secrets.plugin",
    "odf.retention.plugin",
    "odf.bpmn.plugin",
]


class Plugins(pluggy.PluginManager):
    def __init__(self) -> None:
        super().__init__("odf")
        self.add_hookspecs(hooks)
        self.broken: dict[str, UsageError] = {}
        """Installed extensions that could not be loaded."""
        for name in BUILT_IN:
            self.register(importlib.import_module(name), name)
        for entry in metadata.entry_points(group="odf"):
            try:
                with importing(f"the extension '{entry.name}'"):
                    self.add(entry.load(), entry.name)
            except UsageError as error:
                self.broken[entry.name] = error
                logger.warning("{}; going on without it", error)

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
            raise UsageError(f"plugin '{name}': {error}") from None

    def gather(self, hook: str) -> list[Any]:
        """Each plugin's answer to a hook without arguments, the use case's last."""
        answers = []
        for one in getattr(self.hook, hook).get_hookimpls():
            with importing(f"{hook} of '{one.plugin_name}'"):
                answers.append(one.function())
        return [answer for answer in answers if answer is not None]

    def listed(self, hook: str) -> list[Any]:
        answers = self.gather(hook)
        if odd := [answer for answer in answers if not hasattr(answer, "__iter__")]:
            raise UsageError(f"{hook} must return a list, and gave {type(odd[0]).__name__}")
        return [item for answer in answers for item in answer]

    def named(self, hook: str) -> dict[str, Any]:
        return {name: item for answer in self.gather(hook) for name, item in answer.items()}
