"""Registers the steps of `odf.core.flow`, `ManualTask`, messages, and a process's `due`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from odf.core import Call, ManualTask, Parallel, Sleep, Switch, WaitFor, When, While, Within, hookimpl
from odf.engine import Builder, Engine, Exit, deadlines, naming
from odf.flow.due import add_due, follow_dues
from odf.flow.messages import Delivery
from odf.flow.steps.asking import ManualNode, add_manual, revive
from odf.flow.steps.building import name_of
from odf.flow.steps.calling import add_call, check_calls
from odf.flow.steps.choosing import add_switch, add_when
from odf.flow.steps.parallel import Fork, add_parallel
from odf.flow.steps.repeating import add_while
from odf.flow.steps.waiting import MissingWithin, add_sleep, add_wait, add_within

_KINDS: dict[type, Any] = {
    When: add_when,
    Switch: add_switch,
    Parallel: add_parallel,
    While: add_while,
    Sleep: add_sleep,
    WaitFor: add_wait,
    Within: add_within,
    Call: add_call,
}


def _add(builder: Builder, step: Any, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    kind = next(kind for kind in _KINDS if isinstance(step, kind))
    with naming(f"{kind.__name__} '{name_of(step)}'"):
        added: tuple[str, list[Exit]] = _KINDS[kind](builder, step, later)
    return added


@hookimpl
def odf_setup(engine: Engine) -> None:
    engine.step_kinds |= dict.fromkeys(_KINDS, _add) | {ManualTask: add_manual}
    engine.revivers[ManualNode.kind] = revive
    engine.revivers[Fork.kind] = lambda id, traits: Fork(id)
    engine.revivers["within"] = lambda id, traits: MissingWithin(id, "within")
    engine.finishers.append(add_due)
    engine.on_compiled += [partial(check_calls, engine), partial(follow_dues, engine)]
    engine.listeners.append(Delivery())
    engine.alarms[deadlines.ALARM] = deadlines.ring
