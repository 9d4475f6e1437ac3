"""A process for each feature, in Python and, under the same name, in BPMN where that has the feature."""

from types import SimpleNamespace

import bpmn_models as b
from pydantic import BaseModel

from odf.core import (
    BotTask,
    BusinessError,
    Call,
    Input,
    ManualTask,
    OutcomeUnknown,
    Parallel,
    Process,
    Rate,
    Sleep,
    Step,
    Switch,
    TaskInput,
    WaitFor,
    When,
    While,
    Within,
    hookimpl,
)
from odf.recovery import Compensate
from odf.transaction import JoinTask, RetryTransactionBehavior, SplitTask

DAY = 86_400
deployed = SimpleNamespace(bpmn=False, edited=False)


class Order(BaseModel):
    number: str
    turn: int


class Approval(BaseModel):
    approved: bool


class Work(BotTask):
    def __init__(self, order: TaskInput) -> None:
        self.order = order

    def run(self):
        return {"turn": self.order["turn"] + 1}


class Typed(BotTask):
    def __init__(self, order: Input[Order]) -> None:
        self.order = order

    def run(self):
        return Order(number=self.order.number, turn=self.order.turn + 1)


class Guarded(Work):
    repeatable = False


class Book(Work):
    def compensate(self, result): ...


class Pay(Guarded):
    def run(self):
        raise OutcomeUnknown("NO_REPLY", "the bank hung up")


class Reconciled(Pay):
    def reconcile(self):
        return {"paid": True}


class Check(Work):
    def run(self):
        if not self.order.get("fixed"):
            raise BusinessError("INVALID_DATA", "the order needs correcting")


class Refused(Check):
    recovery = (Compensate(),)


class StartsOver(BotTask):
    def __init__(self, order: TaskInput, behavior: RetryTransactionBehavior) -> None:
        self.key, self.behavior = order.idempotency_key, behavior

    def run(self):
        if self.key not in tried:
            tried.add(self.key)
            raise ConnectionError("once")

    def handle_exception(self, logic, error):
        return self.behavior.retry_transaction()


class Lines(SplitTask):
    def __init__(self, order: TaskInput) -> None:
        self.order = order

    def split(self):
        return [{"turn": 0} for _ in self.order["lines"]]


class Total(JoinTask):
    def join(self, children): ...


tried = set()
APPROVE = ManualTask("Approve", Approval)
COMMANDS = {task.__name__: task for task in (Work, Typed, Guarded, Book, Pay, Reconciled, Check, Refused, StartsOver)}
COMMANDS["Limited"] = type("Limited", (Work,), {"concurrency": 2})
COMMANDS["Paced"] = type("Paced", (Work,), {"rate": Rate(100_000)})


def in_python():
    steps = {name: [task] for name, task in COMMANDS.items()} | {
        "compensate": [Book, Refused],
        "when": [When(lambda order: order["turn"] == 0, [Work])],
        "switch": [Switch("turn", {0: [Work], 1: []})],
        "parallel": [Parallel([Work], [Step(Work, name="Other")])],
        "loop": [While(lambda order: order["turn"] < order["turns"], [Work], limit=10**6)],
        "undoable_loop": [While(lambda order: order["turn"] < order["turns"], [Book], limit=10**6)],
        "sleep": [Sleep(0.001), Work],
        "within": [Within(DAY, [Work])],
        "overrun": [Within(0.001, [WaitFor("paid")], otherwise=[Work])],
        "call": [Call("Work")],
        "message": [WaitFor("paid", timeout=DAY)],
        "approve": [Book, APPROVE, *[Work] * deployed.edited],
        "four_eyes": [APPROVE, ManualTask("Confirm", Approval, not_by=["Approve"])],
        "family": [Lines, Book, APPROVE, Total],
    }
    return [*(Process(name, steps) for name, steps in steps.items()), Process("due", [Work], due=DAY)]


def in_bpmn():
    def model(name, path, *more):
        tasks = [b.service(id, id.rstrip("2")) for id in dict.fromkeys(path.split()) if id.rstrip("2") in COMMANDS]
        return b.process(b.flows(*path.split(" | ")), *tasks, *more, id=name)

    def choice(name, path, condition, target="Work"):
        gateway = b.element("exclusiveGateway", "if", default="if-end")
        return model(name, f"start if end | {path}", gateway, b.when("if", target, condition))

    def user(id, **more):
        return b.element("userTask", id, b.properties(FormKey="Approval", **more))

    def limit(on, time):
        return b.boundary("limit", on, b.timer(time))

    receive = b.element("receiveTask", "wait", messageRef="paid")
    gateways = [b.element("parallelGateway", id) for id in ("fork", "join")]
    line = b.flows("start2 Book Approve end2"), b.service("Book", "Book"), user("Approve")
    return b.definitions(
        b.element("message", "paid", name="paid"),
        *(model(name, f"start {name} end") for name in COMMANDS),
        model("compensate", "start Book Refused end"),
        choice("when", "Work end2", "turn == 0"),
        model("parallel", "start fork Work join end | fork Work2 join", *gateways),
        choice("loop", "Work if", "turn < turns"),
        choice("undoable_loop", "Book if", "turn < turns", "Book"),
        model("sleep", "start nap Work end", b.element("intermediateCatchEvent", "nap", b.timer("PT0.001S"))),
        model("within", "start Work end | limit end2", limit("Work", "P1D")),
        model("overrun", "start wait end | limit Work end2", receive, limit("wait", "PT0.001S")),
        model("call", "start call end", b.element("callActivity", "call", calledElement="Work")),
        model("message", "start wait end | limit end2", receive, limit("wait", "P1D")),
        model("approve", f"start Book Approve {'Work ' * deployed.edited}end", user("Approve")),
        model("four_eyes", "start Approve Confirm end", user("Approve"), user("Confirm", NotBy="Approve")),
        model("family", "start each end", b.element("subProcess", "each", b.each("lines"), *line)),
    )


@hookimpl
def odf_processes():
    return [] if deployed.bpmn else in_python()


@hookimpl
def odf_commands():
    return COMMANDS
