"""Public conformance models: betsy's, Camunda's error scenarios, and the BPMN MIWG's files."""

import json
import re
import shutil
import threading

import pytest
from bpmn_models import SHARED, Rig, needs_shared

from odf.app import Odf
from odf.core import UsageError

pytestmark = needs_shared
CORPUS = SHARED / "corpus"


def expected(name):
    path = CORPUS / name / "expected.json"
    return json.loads(path.read_text("utf-8")) if path.is_file() else []


REFUSED = {
    "AdHocSubProcess_Parallel": "adHocSubProcess is not supported",
    "AdHocSubProcess_Sequential": "adHocSubProcess is not supported",
    "WCP17_InterleavedParallelRouting": "adHocSubProcess is not supported",
    "WCP06_MultiChoice_ComplexGateway": "complexGateway is not supported",
    "WCP09_Structured_Discriminator_ComplexGateway": "complexGateway is not supported",
    "Multiple_IntermediateEvent_ThrowLastEventDefinition": "multiple events",
    "Multiple_IntermediateThrowEvent": "multiple events",
    "Multiple_Parallel_IntermediateEvent": "multiple events",
    "Multiple_Parallel_IntermediateEvent_MissingEvent": "multiple events",
    "MultiInstance_OneBehavior": "behavior One",
    "Token_Cardinality_Default": "completionQuantity must be 1",
}
ORDERED = {"SubProcess": ["SCRIPT_task2", "SCRIPT_task1"]}
"""Where betsy lists a trace sorted, and not as the model runs."""
SCRIPTS = {
    r"SCRIPT_task\d": lambda found: f"doCmd('note', '{found[0]}')",
    "CREATE_LOG_FILE": ";",
    "CREATE_MARKER_FILE": "doCmd('mark')",
    "INCREMENT_INTEGER_VARIABLE_AND_LOG": "integerVariable += 1; doCmd('note', 'INCREMENT_correct')",
    "INCREMENT_INTEGER_VARIABLE": "integerVariable += 1",
    "SET_STRING_DATA": "data = 'String'",
    "LOG_DATA": "if (data === 'String') doCmd('note', 'DATA_correct')",
    "THROW_ERROR": "throw new BpmnError('ERR_CODE')",
    r"CREATE_TIMESTAMP_LOG_\d": "doCmd('meet')",
    r"test\.contains\(": "test.includes(",
}


def write_betsy(rig, model):
    text = (CORPUS / "betsy" / model["file"]).read_text("utf-8")
    for placeholder, code in SCRIPTS.items():
        text = re.sub(placeholder, code, text)
    (rig.folder / "model.bpmn").write_text(text, "utf-8")
    marks, meeting = [], threading.Barrier(2, lambda: rig.log.append("EXECUTION_parallel"), timeout=60)
    rig.commands |= {"mark": marks.append, "meet": lambda _: meeting.wait()}
    return marks


def trace_of(rig, model, case, marks):
    variables = {"integerVariable": case["integer_variable"]} | ({"test": case["input"]} if case["input"] else {})
    if "parallel_process" in case["flags"]:
        rig.run(variables, "ParallelProcess")
    rig.run(variables, model["process_id"], case.get("delay_ms", 0) / 1000)
    trace = rig.log + ["MARKER_exists"] * ("marker" in case["flags"] and bool(marks))
    for error in rig.odf.errors():
        if error.record == rig.id:
            thrown = error.step in rig.visited()
            trace.append(
                "ERROR" if "generic_error" in case["flags"] else f"ERROR_{'thrownErrorEvent' if thrown else 'runtime'}"
            )
    return trace


def in_order(trace, model):
    """The marks come last. Steps are sorted only in a model in which two can run side by side."""
    text = (CORPUS / "betsy" / model["file"]).read_text("utf-8")
    sources = re.findall(r'sourceRef="([^"]*)"', text)
    forks = {id for id in sources if sources.count(id) > 1}
    decides = {id for id in forks if re.search(rf'(exclusive|eventBased)Gateway [^>]*id="{id}"', text)}
    is_free = forks - decides or re.search('(cancelActivity|isInterrupting)="false"', text)
    return sorted(trace, key=lambda line: (not line.startswith(("SCRIPT", "INCREMENT")), line if is_free else ""))


@pytest.mark.slow
@pytest.mark.parametrize("model", expected("betsy"), ids=lambda model: model["process_id"])
def test_a_betsy_model_gives_its_trace_or_is_refused(either, model):
    marks = write_betsy(either, model)
    overlapping = "true_parallelism" in model["cases"][0]["flags"]
    if overlapping and either.restarts:
        pytest.skip("two steps can't overlap if the engine is closed after each")
    try:
        either.open(concurrency=2 if overlapping else 1)
    except UsageError as refusal:
        assert re.match(r"model\.bpmn, line \d+: \w+ '.+': ", str(refusal))
        assert model["cases"][0]["expected_trace"] == ["ERROR"] or REFUSED[model["process_id"]] in str(refusal)
        return
    assert model["process_id"] not in REFUSED
    for case in model["cases"]:
        either.log.clear()
        expected = ORDERED.get(model["process_id"], case["expected_trace"])
        assert sorted(expected) == sorted(case["expected_trace"])
        assert in_order(trace_of(either, model, case, marks), model) == in_order(expected, model), case


@pytest.mark.parametrize("scenario", expected("camunda"), ids=lambda scenario: scenario["files"][0].split(".")[1])
def test_a_camunda_scenario_passes(either, scenario):
    for file in scenario["files"]:
        shutil.copy(CORPUS / "camunda" / file, either.folder)
    either.open().run(scenario["variables"], scenario["process_id"])
    steps = list(scenario["steps"])
    if "testCompensateSubprocessInsideSubprocess" in scenario["files"][0]:
        # It cancels the earlier booking first, where BPMN 2.0.2 (13.5.5) compensates in reverse order.
        steps[3], steps[4] = steps[4], steps[3]
    for step in steps:
        tasks = either.odf.tasks()
        if "complete" in step:
            either.answer(next(one.step for one in tasks if step["complete"] in ("*", one.name)), step.get("variables"))
            continue
        seen = {
            "open_tasks": sorted(task.name for task in tasks),
            "open_task_ids": either.tasks,
            "open_task_count": len(tasks),
            "ended": either.record.state == "completed",
            "end_event": either.visited()[-1],
        }
        assert {key: seen[key] for key in step} == step
    assert not either.odf.errors()


@pytest.mark.slow
def test_each_miwg_file_loads_or_is_refused_by_file_line_and_element(tmp_path, start, clock):
    rig, loaded = Rig(tmp_path / "usecase", start, clock), 0
    for path in sorted((CORPUS / "miwg").rglob("*.bpmn")):
        shutil.copy(path, rig.folder / "model.bpmn")
        try:
            loaded += bool(Odf.check(rig.folder))
        except UsageError as refusal:
            assert re.match(r"model\.bpmn, line \d+: (\w+( '.+')?: |the XML can't be read)", str(refusal)), path
    assert loaded >= 50
