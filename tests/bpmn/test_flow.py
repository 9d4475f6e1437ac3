"""Gateways, loops and the variables of parallel work."""

import random
from collections import Counter
from decimal import Decimal

import pytest
from bpmn_models import boundary, each, element, flows, notes, on, process, script, service, timer, when
from click.testing import CliRunner

from odf.cli import main
from odf.core import BotTask, TaskInput

FORK, JOIN = element("parallelGateway", "fork"), element("parallelGateway", "join")


def test_an_inclusive_join_waits_for_a_slow_branch_and_not_for_one_that_left(either):
    gateways = element("inclusiveGateway", "split"), element("inclusiveGateway", "merge")
    paths = flows("start split quick merge after", "split ask merge", "gone end")
    either.load(
        process(
            *gateways, notes("quick", "after"), element("userTask", "ask"), boundary("gone", "ask", timer("P1D")), paths
        )
    )
    either.run()
    assert either.log == ["quick"]
    assert (either.answer("ask").state, either.log) == ("completed", ["quick", "after"])
    either.log.clear()
    assert (either.run(wait=90_000).state, either.log) == ("completed", ["quick", "after"])


def test_a_parallel_join_needs_a_token_on_each_flow(rig):
    paths = flows("start fork twice join after", "fork ask join", "fork first twice")
    rig.load(process(FORK, JOIN, notes("first", "twice", "after"), element("userTask", "ask"), paths)).run()
    assert "after" not in rig.log
    assert rig.answer("ask").state == "waiting"
    assert rig.log.count("after") == 1


def test_links_join_two_parts_of_a_diagram(rig):
    link = '<linkEventDefinition name="page 2"/>'
    links = element("intermediateThrowEvent", "out", link), element("intermediateCatchEvent", "in", link)
    rig.load(process(*links, notes("a", "b"), flows("start a out", "in b")))
    assert (rig.run().state, rig.log) == ("completed", ["a", "b"])


def test_terminate_ends_only_its_own_sub_process(rig):
    inside = (
        FORK,
        element("userTask", "ask"),
        element("endEvent", "stop", on("terminate")),
        flows("fork ask", "fork stop"),
    )
    rig.load(process(element("subProcess", "sub", *inside), notes("after"), flows("start sub after")))
    assert (rig.run().state, rig.log, rig.tasks) == ("completed", ["after"], [])


@pytest.mark.parametrize("concurrency", [1, 4])
def test_parallel_scripts_lose_no_update(rig, concurrency):
    rig.commands["double"] = lambda number: number * 2
    work = script("add", "const more = doCmd('double', item); total += more; seen.push(item)", each("lines"))
    rig.load(process(work), concurrency=concurrency)
    variables = rig.run({"lines": list(range(60)), "total": 0, "seen": []}).variables
    assert (variables["total"], sorted(variables["seen"])) == (2 * sum(range(60)), list(range(60)))


def test_each_branch_has_its_own_last_result(rig):
    rig.commands |= {"left": lambda _: "L", "right": lambda _: "R"}
    tasks = [
        service("l", "left"),
        service("r", "right"),
        script("a", "a = lastServiceResult"),
        script("b", "b = lastServiceResult"),
    ]
    variables = rig.load(process(FORK, JOIN, *tasks, flows("start fork l a join", "fork r b join"))).run().variables
    assert (variables["a"], variables["b"]) == ("L", "R")


@pytest.mark.parametrize("sequential", [False, True])
def test_instances_keep_their_own_results_and_are_collected_in_order(either, sequential):
    either.commands["price"] = lambda context: context["line"]["price"] * len(context["lines"])
    inside = [
        service("price", "price", ResultVariable="priced"),
        element("intermediateCatchEvent", "pause", timer("PT${10 - loopCounter}S")),
        script("keep", "out = [loopCounter, priced]"),
        flows("price pause keep"),
    ]
    either.load(process(element("subProcess", "all", each("lines", "line", sequential, ("out", "outs")), *inside)))
    lines = [{"price": Decimal(text)} for text in ("0.10", "0.20", "0.70")]
    variables = either.run({"lines": lines}, wait=60).variables
    assert variables["outs"] == [[0, Decimal("0.30")], [1, Decimal("0.60")], [2, Decimal("2.10")]]
    assert (variables["lines"], {"line", "out", "loopCounter"} & set(variables)) == (lines, set())


def test_a_bot_task_and_a_called_process_run_for_each_item(rig):
    class Square(BotTask):
        def __init__(self, record: TaskInput):
            self.record = record

        def run(self):
            return {"out": self.record["item"] ** len(self.record["lines"])}

    rig.commands["Square"] = Square
    tasks = (
        service("square", "Square", each("lines", output=("out", "squares"))),
        element("callActivity", "call", each("squares", output=("out", "next")), calledElement="add"),
    )
    rig.load(process(*tasks, flows("square call")), process(script("s", "out = item + 1"), id="add"))
    assert rig.run({"lines": [2, 3]}).variables["next"] == [5, 10]


@pytest.mark.parametrize("sequential", [False, True])
def test_a_completion_condition_withdraws_the_rest(either, sequential):
    until = "${nrOfCompletedInstances >= 2 && approved}"
    either.load(process(element("userTask", "vote", each("people", sequential=sequential, until=until))))
    either.run({"people": list("abcde")})
    assert len(either.tasks) == (1 if sequential else 5)
    states = [either.answer("vote", {"approved": approved}).state for approved in (True, False, True)]
    assert (states, either.tasks) == (["waiting", "waiting", "completed"], [])


def test_camundas_collection_attributes_and_nested_instances(rig):
    loop = '<multiInstanceLoopCharacteristics camunda:collection="${%s}" camunda:elementVariable="%s"/>'
    inner = script("line", "doCmd('note', order.id + line)", loop % ("order.lines.filter(Boolean)", "line"))
    rig.load(process(element("subProcess", "orders", loop % ("orders", "order"), inner)))
    orders = [{"id": "A", "lines": [1, 0, 2]}, {"id": "B", "lines": []}, {"id": "C", "lines": [3]}]
    assert (rig.run({"orders": orders}).state, sorted(rig.log)) == ("completed", ["A1", "A2", "C3"])


@pytest.mark.parametrize(("lines", "why"), [(None, "not set"), ("abc", "must be a list"), ([0] * 100_001, "limit")])
def test_a_bad_collection_is_an_error(rig, lines, why):
    assert rig.load(process(script("s", ";", each("lines")))).run({"lines": lines}).state == "failed"
    assert why in rig.odf.errors()[0].message


def test_a_record_finishes_on_the_definition_that_it_began_with(rig):
    rig.load(process(element("userTask", "ask"), notes("old"), flows("ask old"))).run()
    rig.load(process(notes("new")))
    assert (rig.answer("ask").state, rig.log) == ("completed", ["old"])
    rig.run()
    assert rig.log == ["old", "new"]


def test_a_stored_definition_fails_by_name_where_its_command_is_gone(rig):
    rig.commands["gone"] = print
    rig.load(process(element("userTask", "ask"), service("old", "gone"), flows("ask old"))).run()
    del rig.commands["gone"]
    assert rig.load(process(notes("new"))).answer("ask").state == "failed"
    assert "no command is named 'gone'" in rig.odf.errors()[0].message


class RandomBlocks:
    """A well-nested random model, and how often each of its tasks must run."""

    def __init__(self, seed):
        self.random, self.expected, self.count = random.Random(seed), Counter(), 0

    def block(self, parts, depth, times):
        """Its first and last element."""
        self.count += 1
        id = f"n{self.count}"
        kinds = ["sequence", "parallel", "inclusive", "exclusive", "each", "caught", "timed"]
        kind = self.random.choice(kinds) if depth else "task"
        if kind == "task":
            parts.append(notes(id))
            self.expected[id] += times
        elif kind == "sequence":
            (first, a), (b, last) = (self.block(parts, depth - 1, times) for _ in range(2))
            parts.append(flows(f"{a} {b}"))
            return first, last
        elif kind in ("parallel", "inclusive", "exclusive"):
            return self.branches(parts, depth, times, kind, id)
        else:
            return self.scope(parts, depth, times, kind, id)
        return id, id

    def branches(self, parts, depth, times, kind, id):
        parts += [element(f"{kind}Gateway", id), element(f"{kind}Gateway", f"{id}j")]
        taken = self.random.sample(range(3), {"parallel": 3, "inclusive": 2, "exclusive": 1}[kind])
        for branch in range(3):
            first, last = self.block(parts, depth - 1, times * (branch in taken))
            parts += [when(id, first, str(branch in taken).lower()), flows(f"{last} {id}j")]
        return id, f"{id}j"

    def scope(self, parts, depth, times, kind, id):
        inside = [each("two", f"{id}item", self.random.random() < 0.5)] * (kind == "each")
        _, last = self.block(inside, depth - 1, times * (2 if kind == "each" else 1))
        if kind == "each":
            parts.append(element("subProcess", id, *inside))
            return id, id
        stuck = element("userTask", f"{id}x") if kind == "timed" else script(f"{id}x", "throw new BpmnError('X')")
        event = boundary(f"{id}b", id, timer(f"PT{20**depth}S") if kind == "timed" else on("error"))
        parts += [element("subProcess", id, *inside, stuck, flows(f"{last} {id}x")), event]
        return id, f"{id}b"


@pytest.mark.parametrize("seed", range(25))
def test_each_task_of_a_random_model_runs_as_often_as_it_should(rig, seed):
    blocks, parts = RandomBlocks(seed), []
    blocks.block(parts, 4, 1)
    record = rig.load(process(*parts), concurrency=1 + seed % 3).run({"two": [1, 2]}, wait=10**7)
    assert (record.state, rig.tasks, Counter(rig.log)) == ("completed", [], +blocks.expected)


@pytest.mark.parametrize(("amount", "taken"), [(1, ["always", "usual"]), (100, ["always", "large"])])
def test_an_activitys_default_flow_is_taken_beside_an_unconditional_one(rig, amount, taken):
    ways = flows("start a always", "a usual"), when("a", "large", "amount > 10"), notes("always", "usual", "large")
    rig.load(process(script("a", ";", default="a-usual"), *ways)).run({"amount": amount})
    assert sorted(rig.log) == taken


@pytest.mark.parametrize(("fork", "warns"), [("exclusive", True), ("parallel", False)])
def test_a_join_that_can_never_fire_is_warned_of(rig, fork, warns):
    gateways = element(f"{fork}Gateway", "fork"), element("parallelGateway", "join")
    rig.load(process(*gateways, script("a", ";"), script("b", ";"), flows("start fork a join end", "fork b join")))
    said = CliRunner().invoke(main, ["-u", str(rig.folder), "check"]).output
    assert ("this join can never fire, since a record comes from 'a' or from 'b'" in said) == warns
