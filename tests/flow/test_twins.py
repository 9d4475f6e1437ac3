"""Each Python step beside the BPMN that says the same. Both run the same task classes."""

import pytest
from bpmn_models import boundary, element, flows, on, process, service, timer, when
from laws.outside import DAY, DOWN, OK, Outside

from odf.core import Call, ManualTask, Parallel, Process, Sleep, Switch, WaitFor, When, While, Within
from odf.recovery import Compensate, Retry

PAID = element("message", "paid", name="paid")


def gateway(id, kind="exclusive", **attributes):
    return element(f"{kind}Gateway", id, **attributes)


def catch(id, definition):
    return element("intermediateCatchEvent", id, definition)


TWINS = {
    "When": (
        lambda t: [When(lambda record: record["x"] > 1, [t["A"]], [t["B"]]), t["Z"]],
        [gateway("g", default="g-B"), when("g", "A", "x > 1"), flows("start g B Z", "A Z")],
    ),
    "Switch": (
        lambda t: [Switch("x", {1: [t["A"]], 2: [t["B"], t["C"]]}, otherwise=[]), t["Z"]],
        [
            gateway("g", default="g-Z"),
            when("g", "A", "x == 1"),
            when("g", "B", "x == 2"),
            flows("start g Z", "A Z", "B C Z"),
        ],
    ),
    "Parallel": (
        lambda t: [Parallel([t["A"], t["B"]], [t["C"]]), t["Z"]],
        [gateway("f", "parallel"), gateway("j", "parallel"), flows("start f A B j Z", "f C j")],
    ),
    "While": (
        lambda t: [While(lambda record: record["x"] < 3, [t["A"], t["Count"]]), t["Z"]],
        [gateway("g", default="g-Z"), when("g", "A", "x < 3"), flows("start g Z", "A Count g")],
    ),
    "Sleep": (
        lambda t: [t["A"], Sleep(90), t["Z"]],
        [catch("nap", timer("PT90S")), flows("start A nap Z")],
    ),
    "WaitFor": (
        lambda t: [WaitFor("paid", timeout=90, otherwise=[t["B"]]), t["Z"]],
        [
            gateway("g", "eventBased"),
            catch("got", on("message", "paid")),
            catch("late", timer("PT90S")),
            flows("start g got Z", "g late B Z"),
        ],
    ),
    "Within": (
        lambda t: [Within(90, [t["A"], ManualTask("ask"), t["C"]], otherwise=[t["B"]]), t["Z"]],
        lambda tasks: [
            element("subProcess", "s", tasks("A C"), element("userTask", "ask"), flows("start2 A ask C")),
            boundary("late", "s", timer("PT90S")),
            tasks("B Z"),
            flows("start s Z", "late B Z"),
        ],
    ),
    "Call": (
        lambda t: [Call("other"), t["Z"]],
        [element("callActivity", "call", calledElement="other"), flows("start call Z")],
    ),
}


def tasks(names):
    return "".join(service(name, name) for name in names.split())


def model_of(name):
    if callable(parts := TWINS[name][1]):
        return process(*parts(tasks), id="bpmn")
    used = [one for one in ("A", "B", "C", "Count", "Z") if f'Ref="{one}"' in "".join(parts)]
    return process(*parts, tasks(" ".join(used)), id="bpmn")


def play(rig, clock, name, which, x, z=(OK,), **members):
    """For x = 2, people answer and the message comes in time."""
    outside = Outside(clock)
    made = {one: outside.task(one, undo=[OK]) for one in "ABC"} | {"Z": outside.task("Z", *z, **members)}
    made["Count"] = outside.task("Count", lambda bot: {"x": bot.data["x"] + 1})
    rig.commands |= made
    rig.processes[:] = [Process("python", TWINS[name][0](made)), Process("other", [made["A"], made["Count"]])]
    rig.load(PAID, model_of(name))
    began = clock.time()
    rig.run({"x": x, "id": which}, which, wait=10, reference="id")
    if x == 2 and name == "WaitFor":
        rig.odf.send_message("paid", {"amount": 5}, reference=which)
    for _ in range(2 * (x == 2)):
        for task in rig.odf.tasks():
            rig.odf.complete(task.id)
        rig.work(10)
    record = rig.work(DAY)
    variables = {key: value for key, value in record.variables.items() if key in ("x", "amount")}
    return [(call.name, round(call.time - began, -1)) for call in outside.calls], variables, record.state


@pytest.mark.parametrize("x", [1, 2, 3])
@pytest.mark.parametrize("name", TWINS)
def test_the_same_steps_run_at_the_same_times(rig, clock, name, x):
    python, bpmn = (play(rig, clock, name, which, x) for which in ("python", "bpmn"))
    assert python == bpmn
    assert (python[0][-1][0], python[2]) == ("Z", "completed")


@pytest.mark.parametrize("name", [name for name in TWINS if name != "Sleep"])
def test_the_same_steps_are_undone_and_done_again(rig, clock, name):
    recovery = {"recovery": [Compensate(), Retry()]}
    python, bpmn = (play(rig, clock, name, which, 1, (DOWN, OK), **recovery) for which in ("python", "bpmn"))
    steps = [step for step, _ in python[0]]
    done = steps[: steps.index("Z")]
    undone = [f"undo {step}" for step in reversed(done) if step != "Count"]
    assert steps[: len(done) + len(undone) + 1] == [*done, "Z", *undone]
    assert steps.count("Z") == 2 and all(steps.count(step) == 2 * done.count(step) for step in done)
    assert ([step for step, _ in bpmn[0]], bpmn[1:]) == (steps, python[1:])
