"""A model while it is being read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from odf.bpmn.catching import Catch
from odf.bpmn.model import Element, Model
from odf.bpmn.reader.document import Tag
from odf.bpmn.sandbox import Script
from odf.bpmn.scopes import HostElement
from odf.bpmn.scripts import Scripts
from odf.bpmn.throwing import Catchable
from odf.bpmn.triggers import ScriptedTrigger
from odf.engine import Engine
from odf.flow.node import Test

E = TypeVar("E", bound=Element)
_JAVASCRIPT = ("javascript", "ecmascript", "js", "jscript")


@dataclass(frozen=True)
class Surroundings:
    """What a node knows of the elements around it. `catches` has the error codes, with `None` for all."""

    instanced: bool = False
    racing: bool = False
    hidden: frozenset[str] = frozenset()
    catches: frozenset[str | None] = frozenset()
    feeds_inclusive: bool = False

    def catching(self, codes: Iterable[str | None]) -> "Surroundings":
        return replace(self, catches=self.catches.union(codes))


@dataclass
class Draft:
    """A model while it is being read.

    `restoring` reads a stored definition, whose commands may be gone: such a step then fails when it is reached.
    """

    engine: Engine
    scripts: Scripts
    model: Model
    restoring: bool
    starts_over: bool = False
    """Whether a bot task's recovery has `Compensate`."""

    def add(self, node: E, place: Surroundings, *exits: str | None, scripts: tuple[Script | None, ...] = ()) -> E:
        events = [node] if isinstance(node, Catch) else node.watchers if isinstance(node, HostElement) else ()
        used = [
            script
            for script in (
                *scripts,
                *[event.trigger.script for event in events if isinstance(event.trigger, ScriptedTrigger)],
            )
            if script
        ]
        node.instanced, node.racing, node.feeds_inclusive = place.instanced, place.racing, place.feeds_inclusive
        if not any(script.reads_any for script in used):
            node.hidden = place.hidden.difference(*[script.names for script in used])
        node.recoveries.append(Catchable(place.catches))
        self.model.nodes[node.id], self.model.next[node.id] = node, exits or (None,)
        return node

    def test(self, condition: Script | None) -> Test | None:
        return partial(self.scripts.holds, condition=condition) if condition else None

    def warn(self, tag: Tag, what: str) -> None:
        self.model.warnings.append(f"{tag.where()}: {what}")

    def script(self, tag: Tag, language: str = "", gives_value: bool = False) -> Script:
        if language and not _is_javascript(language):
            raise tag.refuse(f"scripts are JavaScript, not {language}")
        script = Script(tag, tag.text, gives_value)
        for name, line in script.commands.items():
            if name not in self.scripts.commands and not self.restoring:
                raise tag.refuse(self.scripts.commands.missing(name), line)
        return script

    def expression(self, tag: Tag, text: str | None = None) -> Script:
        """Modellers name XPath for the whole file whatever is typed, so only an expression's own claim to it counts."""
        text = tag.text if text is None else text
        default = tag.document.root.get("expressionLanguage")
        language = tag.get("language") or ("" if "xpath" in default.lower() else default)
        if language and not _is_javascript(language) and not text.strip().startswith(("${", "#{")):
            raise tag.refuse(f"expressions are JavaScript, not {language}")
        script = Script(tag, text, expression=True)
        if script.commands:
            raise tag.refuse("an expression can't run a command; use a script task before it")
        return script


def _is_javascript(language: str) -> bool:
    return language.lower().rstrip("/").rpartition("/")[2].removeprefix("x-") in _JAVASCRIPT
