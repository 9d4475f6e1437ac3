import itertools
import random
import re
import shutil
from pathlib import Path

import bpmn_patterns
import pytest
from bpmn_models import Rig, boundary, each, element, flows, notes, on, process, script, timer, when
from click.testing import CliRunner
from console_site import text
from lxml import etree
from odf_console.diagram import of_process, of_record
from odf_console.diagram.drawing import Arrow, Box, Drawing
from odf_console.diagram.layout import lay_out

from odf.cli import main
from odf.core import (
    BotTask,
    Call,
    ManualTask,
    Parallel,
    Process,
    SingleResult,
    Sleep,
    Step,
    Switch,
    TaskInput,
    WaitFor,
    When,
    While,
    Within,
)
from odf.recovery import Fallback, Handle
from odf.transaction import JoinTask, SplitTask

PATTERNS = Path(bpmn_patterns.__file__).parent


class Work(BotTask):
    def __init__(self, record: TaskInput):
        self.record = record

    def run(self):
        if self.record.get("fails") == type(self).__name__:
            raise OSError("down")


class Lines(SplitTask):
    def split(self):
        return [{}]


class Total(JoinTask):
    def join(self, children):
        pass


Rate, Backup, Approve, Book, Tell = (type(name, (Work,), {}) for name in ("Rate", "Backup", "Approve", "Book", "Tell"))


def arrows(picture, only=""):
    svg = etree.fromstring(picture.as_file())
    lines = svg.iter("{*}polyline")
    return {f"{one.get('data-from')} -> {one.get('data-to')}" for one in lines if only in one.get("class")}


def badges(picture):
    return {(box, one.state, one.count) for box, some in picture.marks.badges.items() for one in some}


def taken(odf, record):
    return {arrow.replace(" -> ", ">") for arrow in arrows(of_record(odf, odf.show(record)), "taken")}


def assert_tidy(drawing):
    """No two boxes overlap, and each arrow runs level or upright, and through no box."""
    boxes = [box for box in drawing.boxes.values() if not box.host and box.figure != "scope"]

    def crosses(box, left, top, right, bottom):
        return left < box.x + box.width and box.x < right and top < box.y + box.height and box.y < bottom

    for one, other in itertools.combinations(boxes, 2):
        assert not crosses(one, other.x, other.y, other.x + other.width, other.y + other.height), (one, other)
    for arrow in drawing.arrows:
        for (x1, y1), (x2, y2) in itertools.pairwise(arrow.points):
            assert x1 == x2 or y1 == y2, arrow
            assert not any(crosses(box, min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)) for box in boxes), arrow


def test_a_path_shows_the_branch_and_the_fallback_that_were_taken(start):
    large = When(lambda record: record["large"], [Approve], name="Large?")
    steps = [Step(Rate, recovery=[Fallback(Backup)]), large, Step(Book, recovery=[Handle(Tell, on="X")])]
    odf = start(Process("p", steps), errorHandlingModule="persisting")
    rows = [{"large": True, "fails": "Rate"}, {"large": False, "fails": "Book"}]
    first, second = odf.submit("p", rows)
    odf.run_until_idle()
    way = ["(start)", "Rate", "Rate>Backup", "Large?", "Approve", "Book", "(end)"]
    assert arrows(of_record(odf, odf.show(first)), "taken") == {" -> ".join(pair) for pair in itertools.pairwise(way)}
    assert arrows(of_record(odf, odf.show(second)), "taken") == {"(start) -> Rate", "Rate -> Large?", "Large? -> Book"}
    whole = of_process(odf, "p")
    assert badges(whole) == {("Book", "failed", 1)}
    assert {"Book -> Book>(handle)", "Book>(handle) -> Book>Tell"} <= arrows(whole)
    assert_tidy(whole.drawing)


def test_the_children_of_a_split_lead_to_its_join(start):
    odf = start(Process("p", [Lines, Book, Total]))
    assert arrows(of_process(odf, "p")) == {
        "(start) -> Lines",
        "Lines -> Book",
        "Book -> Total",
        "Lines -> Total",
        "Total -> (end)",
    }


def test_a_record_is_drawn_on_the_definition_that_it_runs_on(start):
    old = start(Process("p", [ManualTask("<Check> & sign"), Book]))
    [record] = old.submit("p", [{}])
    new = start(Process("p", [Rate, ManualTask("<Check> & sign")]))
    assert "<Check> & sign -> Book" in arrows(of_record(new, new.show(record)))
    assert "Rate -> <Check> & sign" in arrows(of_process(new, "p"))


def test_bpmn_is_drawn_at_the_files_coordinates_and_else_laid_out(start, tmp_path):
    source = etree.parse(PATTERNS / "manual_review.bpmn")
    [bounds] = source.findall(".//{*}BPMNShape[@bpmnElement='Review']/{*}Bounds")
    placed = start(PATTERNS)
    review = of_process(placed, "manual_review").drawing.boxes["Review"]
    assert (review.x, review.y) == (float(bounds.get("x")), float(bounds.get("y")))
    bare = shutil.copytree(PATTERNS, tmp_path / "bare_patterns")
    for file in bare.glob("*.bpmn"):
        file.write_text(re.sub(r"(?s)<(\w+:)?BPMNDiagram.*BPMNDiagram>", "", file.read_text("utf-8")), "utf-8")
    laid_out = start(bare)
    for name in placed.processes():
        assert arrows(of_process(laid_out, name)) == arrows(of_process(placed, name))
        assert_tidy(of_process(laid_out, name).drawing)


@pytest.mark.parametrize("seed", range(20))
def test_any_graph_with_loops_and_boundaries_is_laid_out_tidily(seed):
    chance = random.Random(seed)
    boxes = [Box(f"n{n}", chance.choice(["task", "gateway", "event"]), "label") for n in range(12)]
    hosts = [box.id for box in boxes if box.figure == "task"]
    riders = [Box(f"b{n}", "event", host=host) for n, host in enumerate(chance.choices(hosts, k=4) if hosts else [])]
    links = [Arrow(chance.choice(boxes + riders).id, chance.choice(boxes).id) for _ in range(18)]
    drawing = Drawing({box.id: box for box in boxes + riders}, links)
    lay_out(drawing)
    assert all(len(arrow.points) >= 2 for arrow in links)
    assert_tidy(drawing)


def test_the_command_writes_the_picture_as_a_file(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(main, ["-u", str(PATTERNS), "-D", f"dataDir={tmp_path}", "diagram", *arguments])

    assert run("compensation", "-o", str(tmp_path / "out.svg")).exit_code == 0
    assert "Charge the card" in "".join(etree.parse(tmp_path / "out.svg").getroot().itertext())
    refused = run("compensaton", "-o", str(tmp_path / "none.svg"))
    assert (refused.exit_code, "did you mean 'compensation'" in refused.output) == (2, True)
    assert not (tmp_path / "none.svg").exists()


def test_a_bpmn_step_is_shown_by_its_name_and_counts_each_record_once(serve, start, clock, tmp_path):
    check = script("Activity_1", "if (bad) throw BpmnError('BAD')", name="Check the claim")
    review = element("userTask", "Activity_2", name="Review") + boundary("Event_3", "Activity_2", timer("P2D"))
    rig = Rig(tmp_path / "claims", start, clock).load(process(check, review, flows("start Activity_1 Activity_2")))
    for bad in (True, False, False):
        rig.run({"bad": bad})
    assert badges(of_process(rig.odf, "p")) == {("Activity_1", "failed", 1), ("Activity_2", "waiting", 2)}
    client = serve(rig.odf).user()
    for address in ("/", "/errors", f"/errors/{rig.odf.errors()[0].id}", "/records?state=failed", "/events"):
        assert "Check the claim" in text(client.get(address))


def test_each_flow_step_is_drawn_under_a_readable_name_with_the_way_that_was_taken(start):
    def unsettled(record):
        return False

    steps = [
        Switch("kind", {"match": [], "credit": [Tell]}),
        Parallel([Rate], [Approve]),
        WaitFor("paid", timeout=60, otherwise=[Backup]),
        Within(3600, [While(unsettled, [Sleep(600)])], otherwise=[Book]),
        Call("notify"),
    ]
    odf = start(Process("p", steps), Process("notify", [Tell]))
    [record] = odf.submit("p", [{"kind": "match"}])
    odf.run_until_idle(100)
    picture = of_record(odf, odf.show(record))
    assert_tidy(picture.drawing)
    words = " ".join(" ".join(etree.fromstring(picture.as_file()).itertext()).split())
    for name in (
        "kind?",
        "credit",
        "Wait for paid",
        "Within 1 h",
        "While unsettled",
        "Sleep for 10 min",
        "Call notify",
    ):
        assert name in words
    reached = {arrow.partition(" -> ")[2] for arrow in arrows(picture, "taken")}
    assert reached >= {"Parallel", "Rate", "Approve", "Wait for paid", "Backup", "Call notify", "(end)"}
    assert reached.isdisjoint({"Tell", "Book", "Sleep"})


@pytest.mark.parametrize("kind", ["inclusiveGateway", "exclusiveGateway", "task"])
@pytest.mark.parametrize("holds", ["", "a", "b", "ab"])
def test_only_the_flows_that_were_taken_are_drawn_although_their_targets_are_reached_anyway(
    start, clock, tmp_path, kind, holds
):
    ways = when("Way", "A", "a") + when("Way", "B", "b") + flows("start Way C", "A B C end")
    rig = Rig(tmp_path / "rig", start, clock).load(process(element(kind, "Way", default="Way-C"), notes(*"ABC"), ways))
    rig.run({"a": "a" in holds, "b": "b" in holds})
    chosen = holds[: 1 if kind == "exclusiveGateway" else None].upper() or "C"
    onward = ["A>B", "B>C", "C>end"]["ABC".index(chosen[0]) :]
    assert taken(rig.odf, rig.id) == {"start>Way", *(f"Way>{one}" for one in chosen), *onward}


def test_an_event_based_gateway_takes_no_flow_until_an_event_comes(start, clock, tmp_path):
    events = element("intermediateCatchEvent", "Paid", on("message", "m")) + element(
        "intermediateCatchEvent", "Late", timer("PT1H")
    )
    model = process(element("eventBasedGateway", "Way"), events, flows("start Way Paid end", "Way Late end"))
    rig = Rig(tmp_path / "rig", start, clock).load(element("message", "m", name="paid"), model)
    rig.run()
    assert taken(rig.odf, rig.id) == {"start>Way"}
    rig.work(4000)
    assert taken(rig.odf, rig.id) == {"start>Way", "Way>Late", "Late>end"}


def test_an_interrupted_activity_does_not_leave_by_its_own_flow_though_an_instance_finished(start, clock, tmp_path):
    sign = element("userTask", "Sign", each("items")) + boundary("Late", "Sign", timer("PT1H"))
    rig = Rig(tmp_path / "rig", start, clock).load(
        process(sign, notes("File"), flows("start Sign File end", "Late File"))
    )
    rig.run({"items": [1, 2]})
    rig.answer("Sign")
    rig.work(4000)
    assert taken(rig.odf, rig.id) == {"start>Sign", "Late>File", "File>end"}
    for items in ([], [1]):
        rig.run({"items": items})
        rig.answer("Sign") if items else None
        assert taken(rig.odf, rig.id) == {"start>Sign", "Sign>File", "File>end"}


def test_python_choices_that_lead_to_the_same_step_are_told_apart(start):
    def more(record):
        return record["turns"] > 0

    def ways(record):
        return {(arrow.source, arrow.label) for arrow in of_record(odf, odf.show(record)).marks.taken if arrow.label}

    turn = type("Turn", (Work,), {"run": lambda self: {"turns": self.record["turns"] - 1}})
    steps = [
        Switch("kind", {"a": [], "b": []}, name="Kind"),
        While(more, [turn, When(more, [Rate], name="More"), Book], name="Loop"),
        WaitFor("paid", timeout=60, otherwise=[], name="Wait"),
        Tell,
    ]
    odf = start(Process("p", steps))
    none, one, two = odf.submit("p", [{"kind": kind, "turns": n} for n, kind in enumerate("abb")])
    odf.run_until_idle(100)
    always = {("Loop", "no"), ("Wait", "time is up")}
    assert ways(none) == {("Kind", "a"), *always}
    assert ways(one) == {("Kind", "b"), ("Loop", "yes"), ("More", "no"), *always}
    assert ways(two) == ways(one) | {("More", "yes")}
    assert sum(arrow.source == "Wait" for arrow in of_record(odf, odf.show(none)).marks.taken) == 1


def test_a_record_that_ends_early_or_starts_late_has_no_arrows_beyond(start):
    stop = type("Stop", (Work,), {"run": lambda self: SingleResult() if self.record["stop"] else None})
    odf = start(Process("p", [Rate, stop, Book]))
    early, whole = odf.submit("p", [{"stop": True}, {"stop": False}])
    odf.run_until_idle()
    [late] = odf.rerun(whole, step="Book").transactions
    odf.run_until_idle()
    assert (taken(odf, early), taken(odf, late)) == ({"(start)>Rate", "Rate>Stop"}, {"Book>(end)"})
