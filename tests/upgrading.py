"""A use case with every kind of work, which runs unchanged on format 1's release and on this one.

Each call to the outside, and each act of the operator, is a moment of its transaction. The transaction `saga-3` is
parked at its third moment until the upgrade, so that one database holds each kind of work at each of its moments.
"""

import json
import os
import random
import sys
import threading
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path

import bpmn_models as b
from loguru import logger

from odf import multiprocess
from odf.app import Odf
from odf.core import (
    BotTask,
    ManualTask,
    MultipleResults,
    OutcomeUnknown,
    Process,
    RetryRequiredException,
    Step,
    StepTimeout,
    TaskError,
    TaskInput,
    When,
    hookimpl,
)
from odf.core.tasks import ProcessStopped
from odf.engine import current_attempt
from odf.recovery import CircuitBreaker, Compensate, Escalate, Fallback, Handle, Retry
from odf.schedule import Every
from odf.testing import VirtualClock
from odf.transaction import (
    InputMonitorTask,
    JoinTask,
    LogAndForgetBehavior,
    RetryTransactionBehavior,
    SplitTask,
)

DAY = 86_400
KILLED = 9
FAULTS = {
    "Down": lambda: TaskError("DOWN"),
    "Fatal": lambda: TaskError("FATAL"),
    "Slow": lambda: StepTimeout("no answer"),
    "Mute": lambda: OutcomeUnknown("NO_REPLY"),
}
world = None


def call(step, undoes=False):
    return world.call(step, undoes)


class Act(BotTask):
    """Calls the outside under its step's name, which says how that goes: see `World.call`."""

    def __init__(self, given: TaskInput):
        self.given = given

    @property
    def what(self):
        return f"{self.name}{self.given.get('row', '')}"

    @property
    def name(self):
        return type(self).__name__

    def run(self):
        call(self.what)
        return {self.name: self.what}


class Undoable(Act):
    def compensate(self, result):
        assert result[self.name] == self.what
        call(self.what, undoes=True)


def tasks(base, names, **members):
    return [type(name, (base,), {"__module__": __name__, **members}) for name in names.split()]


A, B, Spare, Tell, Down1, Down2, Down9, Fatal9, Slow1, Mute1, Abort = tasks(
    Act, "A B Spare Tell Down1 Down2 Down9 Fatal9 Slow1 Mute1 Abort"
)
Book, Pay = tasks(Undoable, "Book Pay")
[Once, OnceSlow1] = tasks(Act, "Once OnceSlow1", repeatable=False)
[OncePay] = tasks(Undoable, "OncePay", repeatable=False)


class SendsBack(Act):
    name = "Down2"

    def __init__(self, given: TaskInput, behavior: RetryTransactionBehavior):
        self.given, self.behavior = given, behavior

    def handle_exception(self, logic, error):
        return self.behavior.retry_transaction()


class Forgets(Act):
    def __init__(self, given: TaskInput, behavior: LogAndForgetBehavior):
        self.given, self.behavior = given, behavior

    def run(self):
        if self.given["row"] == 1:
            return self.behavior.abort_transaction()
        return super().run()


class SecondFails(Act):
    @property
    def name(self):
        return "Fatal9" if self.given["row"] == 2 else "B"


class Rows(BotTask):
    def run(self):
        return MultipleResults([{"row": 1}, {"row": 2}])


class Split(SplitTask):
    def split(self):
        return [{"row": 1}, {"row": 2}]


class Apart(Split):
    independent = True


class Join(JoinTask):
    def join(self, children):
        call(f"Join of {len(children)}")


class UndoableJoin(Join):
    def compensate(self, result):
        call("Join of 2", undoes=True)


class Inbox(InputMonitorTask):
    interval = DAY

    def poll(self):
        return [f"monitor-{moment}" for moment in range(1, 5)]

    def take(self, item, transaction):
        call("take")

    def acknowledge(self, item):
        call("acknowledge")


class Tick(BotTask):
    def run(self):
        world.write(reference="tick", what=current_attempt().token.record.txn.reference, how="tick")


class Verdict(multiprocess.ErrorHandlingTask):
    def is_need_manual_error_handling(self, error):
        return False

    def automation_handling(self, transaction):
        call("handle")

    def update_transaction_status(self):
        return "ABORTED"


def rungs(task, *recovery):
    return Step(task, recovery=recovery)


# Each process has the number of its moments.
PYTHON = {
    "straight": (3, [A, Once, B]),
    "retried": (4, [A, rungs(Down2, Retry(2))]),
    "exhausted": (5, [rungs(Down9, Retry(1), Handle(Tell, B))]),
    "failed": (4, [A, Down1, B]),
    "timeout": (3, [rungs(Slow1, Retry(2)), B]),
    "unknown": (3, [Mute1, B]),
    "doubt": (3, [OnceSlow1, B]),
    "fallback": (4, [rungs(Down9, Retry(1), Fallback(Spare)), B]),
    "escalated": (4, [A, rungs(Down1, Escalate()), B]),
    "manual": (3, [A, ManualTask("Approve", due=9 * DAY), B]),
    "saga": (9, [Book, OncePay, rungs(Down1, Compensate(), Retry()), B]),
    "compensated": (9, [Book, Pay, rungs(Down1, Compensate()), B]),
    "aborted": (6, [Book, Pay, Fatal9]),
    "back": (8, [A, Book, SendsBack, B]),
    "rows": (7, [A, Rows, Book, rungs(Down1, Compensate(), Retry())]),
    "split": (6, [A, Split, Book, B, Join]),
    "resplit": (11, [Split, OncePay, UndoableJoin, rungs(Down1, Compensate(), Retry())]),
    "family": (10, [Book, Split, Pay, SecondFails, Join]),
    "apart": (7, [Apart, Pay, SecondFails, Join]),
    "forgets": (5, [Split, Pay, Forgets, Join]),
    "ordered": (3, [A]),
    "breaker": (2, [rungs(Down1, CircuitBreaker("bank", failures=1, reset=60, successes=1), Retry(3))]),
}
STAGED = {
    "intake": (8, [Book, multiprocess.FinalizeIntakeTask]),
    "processing": (0, [multiprocess.ProcessingMonitorTask, Pay, A, Fatal9, multiprocess.FinalizeProcessingTask]),
    "errors": (0, [multiprocess.ErrorMonitorTask, Verdict, multiprocess.FinalizeErrorHandlingTask]),
}
DIRECTED = {
    "aborting": [Book, Abort, B],
    "draining": [Split, Pay, Rows, Abort, Join],
    "batch": [Apart, Pay, When(lambda row: row["row"] == 2, [ManualTask("Approve")]), Join],
    "recovered": [A, OncePay, Down1],
    "recovered_rows": [Split, OncePay, Join, Down1],
    "recovered_doubt": [OnceSlow1],
}


def act(id, *inside, what=None, **attributes):
    return b.script(id, f"doCmd('call', {what or repr(id)})", *inside, **attributes)


def undoable(id):
    handler = b.script(f"un{id}", f"doCmd('undo', '{id}')", isForCompensation="true")
    return act(id) + handler + b.compensation(id, f"un{id}")


def gateway(kind, id, **attributes):
    return b.element(f"{kind}Gateway", id, **attributes)


def catch(id, definition):
    return b.element("intermediateCatchEvent", id, definition)


def rounds(first, last):
    """Three times from `first` to `last`."""
    counting = b.script("init", "context.n = 0"), b.script("count", "context.n += 1")
    again = gateway("exclusive", "more", default="more-end"), b.when("more", first, "n < 3")
    return *counting, *again, b.flows(f"start init {first}", f"{last} count more end")


def numbered(*ids):
    return "".join(act(id, what=f"'{id}' + n") for id in ids)


UNDO = b.element("intermediateThrowEvent", "undo", b.on("compensate"))
LOOP = '<standardLoopCharacteristics loopMaximum="3"/>'
FORK = gateway("parallel", "fork") + gateway("parallel", "join")
BPMN = {
    "loop": (9, *rounds("x", "z"), numbered("x", "y", "z"), b.flows("x y z")),
    "loop_around": (9, *rounds("x", "z"), numbered("x", "z"), b.element("subProcess", "sub", numbered("y")),
                    b.flows("x sub z")),
    "loop_forks": (9, *rounds("x", "join"), numbered("x", "y", "z"), FORK, b.flows("x fork y join", "fork z join")),
    "repeat": (3, act("x", LOOP, what="'x' + loopCounter")),
    "script": (4, b.script("s", "for (const i of [1, 2, 3]) doCmd('call', 'x' + i)"), act("y"), b.flows("s y")),
    "each": (4, b.script("x", "doCmd('call', 'x' + item); context.out = item * 2",
                         b.each("items", output=("out", "outs"), until="nrOfCompletedInstances == 3")),
             act("y", what="'y' + outs"), b.flows("x y")),
    "in_turn": (3, act("x", b.each("items", sequential=True), what="'x' + item")),
    "calling": (6, b.element("callActivity", "one", calledElement="straight"), act("y", what="'y' + B"),
                b.element("callActivity", "two", calledElement="script"), b.flows("one y two")),
    "inclusive": (3, gateway("inclusive", "fork"), gateway("inclusive", "join"), act("x"), act("y"), act("z"),
                  b.flows("fork x join z", "fork y join")),
    "mail": (3, act("x"), catch("wait", b.on("message", "letter")), act("y", what="'y' + text"), b.flows("x wait y")),
    "timers": (2, act("x"), catch("wait", b.timer("P1D")), act("y"), b.flows("x wait y")),
    "watched": (4, b.element("userTask", "ask"), b.boundary("if", "ask", b.condition("never === 1"), interrupts=False),
                b.boundary("late", "ask", b.timer("P30D")), act("x"), act("y"), act("z"),
                b.flows("x ask y", "late z", "if z")),
    "form": (4, b.element("userTask", "ask", b.properties(
        PreScript="doCmd('call', 'before')", ServerScript="doCmd('call', 'after1'); doCmd('call', 'after2')"))),
    "handlers": (8, undoable("x"), b.element("subProcess", "sub", undoable("y"), b.service("bot", "Pay"),
                                             b.flows("y bot")), UNDO, act("z"), b.flows("x sub undo z")),
    "cancelled": (4, b.element("transaction", "tx", undoable("x"), b.element("endEvent", "quit", b.on("cancel")),
                               b.flows("x quit")), b.boundary("off", "tx", b.on("cancel")), act("z"), b.flows("off z")),
    "rescued": (4, undoable("x"), act("Down9"), b.flows("x Down9"), b.element(
        "subProcess", "rescue", b.element("startEvent", "caught", b.on("error")), act("y"), UNDO,
        b.flows("caught y undo"), triggeredByEvent="true")),
    "detour": (4, act("Down1"), b.boundary("oops", "Down1", b.on("error"), interrupts=False), act("y"), act("z"),
               b.flows("start Down1 z", "oops y Down1")),
    "given_up": (6, undoable("x"), undoable("y"), act("Fatal9"), b.flows("x y Fatal9")),
}  # fmt: skip
MOMENTS = {name: parts[0] for name, parts in (PYTHON | BPMN).items()}


class World:
    """The use case on one database, and the outside, whose ledger is a file."""

    def __init__(self, folder, code, module="persisting", url=None, seed=0):
        self.folder, self.code, self.module, self.url, self.seed = Path(folder) / code, code, module, url, seed
        self.folder.mkdir(parents=True, exist_ok=True)
        self.file, self.clock, self._lock = self.folder / "ledger", VirtualClock(), threading.RLock()
        self.file.touch()
        self.lines = [json.loads(line) for line in self.file.read_text().splitlines()]
        self.before = len(self.lines)
        self.parks, self.kills, self.moments = False, lambda what: False, Counter()

    def open(self, days=0):
        global world
        world = self
        self.clock.advance(days * DAY)
        processes = [b.process(*parts[1:], id=name) for name, parts in BPMN.items()]
        (self.folder / "model.bpmn").write_text(b.definitions('<message id="letter" name="letter"/>', *processes))
        (self.folder / "usecase.properties").write_text(f"code={self.code}\n")
        settings = {"errorHandlingModule": self.module, "dataDir": str(self.folder / "data"), "concurrency": 1}
        settings |= {"databaseUrl": self.url} if self.url else {}
        self.odf = Odf.load(self.folder, plugins=[self], clock=self.clock, **settings)
        return self

    @hookimpl
    def odf_processes(self):
        steps = {name: parts[1] for name, parts in (PYTHON | STAGED).items()} | DIRECTED
        standing = [Process("monitor", [Inbox, A]), Process("ticks", [Tick], schedule=Every(DAY))]
        return [Process(name, steps) for name, steps in steps.items()] + standing * (self.code == "parked")

    @hookimpl
    def odf_commands(self):
        return {"call": call, "undo": lambda what: call(what, undoes=True), "Pay": Pay}

    def write(self, **line):
        with self._lock, self.file.open("a") as file:
            self.lines.append(line)
            file.write(json.dumps(line) + "\n")

    def is_parked(self, reference):
        self.moments[reference] += 1
        return self.parks and self.moments[reference] >= int(reference.rpartition("-")[2])

    def call(self, what, undoes):
        """`Down2` is refused twice. `Slow1` and `Mute1` act, and lose their first reply. `Abort` aborts its record.

        A call that is parked has acted too, if it may be repeated, so it must come again under the same key.
        """
        attempt = current_attempt()
        line = {"reference": attempt.token.record.txn.reference, "what": what, "key": attempt.idempotency_key}
        name = what.removeprefix("Once")
        fault, times = (FAULTS.get(name[:4]), name[4:5]) if name[:5] != "Fatal" else (FAULTS["Fatal"], "9")
        with self._lock:
            fails = fault and len(self.find(line["reference"], what)) < int(times)
            is_parked = self.is_parked(line["reference"])
            if not (is_parked and (fault or what.startswith("Once"))):
                is_refused = fails and not isinstance(fault(), OutcomeUnknown)
                self.write(**line, how="refused" if is_refused else "undone" if undoes else "done")
            if is_parked:
                raise RetryRequiredException(DAY)
            if self.kills(what):
                os._exit(KILLED)
        if fails:
            raise fault()

    def find(self, reference, what):
        return [line for line in self.lines if (line["reference"], line["what"]) == (reference, what)]

    def keys(self, reference, what, how="done"):
        return list(dict.fromkeys(line["key"] for line in self.find(reference, what) if line["how"] == how))

    def submit(self, process, *moments):
        rows = [{"id": f"{process}-{moment}", "items": [1, 2, 3], "never": 0, "queue": 1} for moment in moments]
        return self.odf.submit(process, rows, reference="id", order_by="queue" if process == "ordered" else None)

    def work(self):
        with suppress(ProcessStopped):
            self.odf.run_until_idle(600)

    def operate(self):
        """Work, with an operator who answers every task and error, until nothing more happens."""
        self.work()
        while self._answer():
            self.work()

    def _answer(self):
        odf, acts = self.odf, 0
        for task in odf.tasks(limit=None):
            if not self.is_parked(task.reference):
                odf.complete(task.id, {"decision": "RETRY"} if task.error else {})
                acts += 1
        for error in odf.errors(limit=None) if self.module == "persisting" else ():
            if odf.error(error.id).resolution or self.is_parked(error.reference):
                continue
            has_happened = error.code == "IN_DOUBT" and self._stands(error)
            if has_happened and hasattr(odf, "settle") and error.step != "(undo)":
                name = error.task.rpartition(".")[2]
                odf.settle(error.id, happened=True, result={name: f"{name}{error.input.get('row', '')}"})
            else:
                (odf.skip if has_happened else odf.abort if error.code == "FATAL" else odf.retry)(error.id)
            acts += 1
        return acts

    def _stands(self, error):
        """For a step, whether its effect stands. For an undo, whether it is gone."""
        what = error.task.removesuffix(".compensate").rpartition(".")[2] + str(error.input.get("row", ""))
        stands = len(self.keys(error.reference, what)) > len(self.keys(error.reference, what, "undone"))
        return stands != (error.step == "(undo)")

    def outcome(self):
        """By reference: its transactions' statuses, and the number of keys under which each thing was done."""
        found = {}
        for txn in self.odf.transactions(limit=None):
            found.setdefault(txn.reference, Counter())[txn.status] += 1
        for reference, what, how, _ in {tuple(line.get(name) for name in FIELDS) for line in self.lines}:
            found.setdefault(reference, Counter())[f"{what} {how}"] += how != "refused"
        return {reference: dict(+counts) for reference, counts in found.items()}


FIELDS = ("reference", "what", "how", "key")


# Scenes, which the earlier release plays


def parked(world):
    world.open().parks = True
    for process, moments in MOMENTS.items():
        world.submit(process, *range(1, moments + 2))
    for moment in range(1, MOMENTS["mail"] + 2):
        world.odf.send_message("letter", {"text": "!"}, reference=f"mail-{moment}")
    world.operate()


def staged(world):
    world.open().parks = True
    world.submit("intake", *range(1, STAGED["intake"][0] + 2))
    world.operate()


def killed(world):
    """Some of the processes, until the worker is killed in a call."""
    chance = random.Random(world.seed)
    names = chance.sample(sorted(MOMENTS.keys() - {"mail"}), 8)
    last = chance.randrange(1, sum(MOMENTS[name] for name in names) // 2)
    world.open().kills = lambda what: len(world.lines) >= last
    for process in names:
        world.submit(process, 1)
    world.operate()


def aborting(world):
    """An operator aborts while a step runs, and the worker dies before that has returned."""
    [record] = world.open().submit("aborting", 1)
    world.kills = lambda what: what == "Abort" and world.odf.abort(record, by="ann")
    world.work()


def draining(world):
    """One row aborts its child transaction while another's step runs, and the worker dies."""
    from odf.engine import families

    def kills(what):
        if what == "Abort2":
            attempt = current_attempt()
            attempt.engine.commit(lambda changes: families.abort(changes, changes.txn(attempt.token.record.txn_id)))
        return what == "Abort2"

    world.open().submit("draining", 1)
    world.kills = kills
    world.work()


def stopped(world):
    world.open()
    for process in ("doubt", "unknown", "failed"):
        world.submit(process, 1)
    world.work()


def given_up(world):
    world.open()
    for process in ("recovered", "recovered_rows", "recovered_doubt"):
        world.submit(process, 1)
    world.work()
    world.odf.abort(all=True)
    world.work()


def batch(world):
    """One independent child has finished, and the other waits for a person."""
    world.open().submit("batch", 1)
    world.work()


def serving(world):
    """A worker that stays, until the file `stop` appears."""
    stop = threading.Event()
    threading.Thread(target=world.open().odf.serve, kwargs={"stop": stop}, daemon=True).start()
    world.submit("straight", 1)
    while not (world.folder / "stop").exists():
        stop.wait(0.02)


def finish(world):
    """What either release does after the upgrade."""
    world.open(days=2).operate()
    world.clock.advance(2 * DAY)
    world.operate()
    (world.folder / "outcome").write_text(json.dumps(world.outcome()))


def _play(scene, arguments):
    try:
        globals()[scene](World(**arguments))
        world.odf.close()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    import upgrading  # by this name, which the stored tasks have

    logger.remove()
    assert Path(sys.modules["odf"].__file__).is_relative_to(Path.cwd()), "this is not the earlier release"
    for scene, arguments in json.loads(sys.argv[1]):
        if not (child := os.fork()):
            upgrading._play(scene, arguments)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) in (0, KILLED), scene
