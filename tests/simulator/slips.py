"""Mistakes: code that must not be deployed, and input that must not be taken. Each is refused, and changes nothing."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from injector import singleton

from odf.core import BotTask, Call, OdfModule, Parallel, Process, Sleep, Step, Switch, TaskInput, When, While, resource
from simulator.bots import Session


def _task(name="Task", *bases, **members):
    return type(name, (BotTask, *bases), {"run": lambda self: None, **members})


def needing(kind):
    def __init__(self, thing): ...

    __init__.__annotations__ = {"thing": kind} if kind else {}
    return _task(__init__=__init__)


class _Service(ABC):
    @abstractmethod
    def call(self): ...


class _Circle:
    def __init__(self, other: "_Circle"): ...


@singleton
class _Hoarder:
    def __init__(self, record: TaskInput): ...


class Sessions(OdfModule):
    @resource
    def session(self) -> Iterator[Session]:
        yield Session()


STEPS = [
    [], "Task", [42], [_task()()], [Step(42)], [BotTask], [_task("Abstract", _Service)], [When("yes", [])],
    [_task(), _task(__module__="other")], [_task(compensate=lambda self: None)], [_task(repeatable="no")],
    [_task(read_only=True, repeatable=False)], [When(bool, 7)], [Switch("x", {})], [Parallel([_task()])],
    [While(bool, [])], [Sleep(-1)], [Call("nobody")],
    *([needing(kind)] for kind in (None, str, list[int], _Service, _Circle, _Hoarder)),
]  # fmt: skip
PROCESSES = [
    *([Process("wrong", steps)] for steps in STEPS),
    [Process("", [_task()])],
    [Process("wrong", [_task()], input=dict)],
    [Process("wrong", [_task()], concurrency=0)],
    [Process("twin", [_task()])] * 2,
    [_task()],
]
ROW = {"path": "wrong", "items": [], "account": 1}
SUBMISSIONS = [
    (ROW, {}),
    ([ROW, "text"], {}),
    ([ROW, *[{**ROW, "odd": object()}] * 30], {}),
    ([{**ROW, "odd": object()}, ROW], {}),
    ([ROW], {"key": "none"}),
    ([ROW], {"key": "items"}),
    ([ROW], {"key": "path", "batch": "long" * 99}),
]
