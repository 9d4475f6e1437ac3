"""Which files are read, and what is refused or warned of."""

import re
import subprocess
import sys

import pytest
from bpmn_models import (
    boundary,
    definitions,
    element,
    flows,
    notes,
    on,
    process,
    properties,
    script,
    service,
    timer,
    when,
)
from click.testing import CliRunner

from odf.app import Odf
from odf.cli import main
from odf.core import UsageError

PLAIN = process(script("s", "text = 'é'"))
CAMUNDA_MAPPING = (
    "<extensionElements><camunda:inputOutput><camunda:inputParameter/></camunda:inputOutput></extensionElements>"
)
FLOW_BY_FILE = element(
    "sequenceFlow", "x", '<conditionExpression camunda:resource="big.js"/>', sourceRef="a", targetRef="b"
)


@pytest.mark.parametrize(
    ("inside", "why"),
    [
        (element("complexGateway", "x"), "complexGateway is not supported"),
        (element("scriptTsk", "x"), "scriptTsk is not supported"),
        (element("serviceTask", "x"), "needs a ConnectorKey"),
        (service("x", "nte"), "did you mean 'note'"),
        (element("serviceTask", "x", properties(ConnectorKey="note", resultVariable="r")), "mean 'ResultVariable'"),
        (service("x", "note", OutputMapping="[1]"), "OutputMapping is JSON"),
        (service("x", "note", ResultVariable="order.price"), "'order.price' is a path"),
        (service("x", "note", PreScript="a = 1"), "can't run the property"),
        (script("x", "1", scriptFormat="groovy"), "not groovy"),
        (script("x", " "), "script is empty"),
        (script("x", "var b = 1; b * 2", **{"camunda:resultVariable": "r"}), "or statements with a return"),
        (notes("a", "b") + FLOW_BY_FILE, "put the script in the model"),
        (notes("a") + boundary("x", "a", on("error", **{"camunda:errorCodeVariable": "c"})), "read context._lastError"),
        (script("x", "1", CAMUNDA_MAPPING), "for another engine"),
        (script("x", "1", "<standardLoopCharacteristics/>"), "needs a loopCondition"),
        (script("x", "1", "<multiInstanceLoopCharacteristics/>"), "needs a loopCardinality"),
        (script("x", "1", default="nowhere") + flows("x end", "x end2"), "not one of its flows"),
        (script("x", "1") * 2, "same id"),
        (element("userTask", "x", properties(Priority="SOON")), "no priority"),
        (element("userTask", "x", properties(Description="{{a + b}}")), "not a path"),
        (element("callActivity", "x", calledElement="q"), "no process is named 'q'"),
        (element("intermediateCatchEvent", "x", timer("5 minutes")), "not a timeDuration"),
        (element("intermediateCatchEvent", "x", timer("PT")), "not a timeDuration"),
        (element("intermediateCatchEvent", "x", timer("P99999Y")), "not a timeDuration"),
        (element("intermediateCatchEvent", "x", timer("R/PT0S", "timeCycle")), "period is zero"),
        (element("intermediateCatchEvent", "x", timer("2030-01-01T09:00", "timeDate")), "needs a time zone"),
        (element("intermediateCatchEvent", "x", on("error")), "its trigger is error"),
        (element("intermediateThrowEvent", "x", '<linkEventDefinition name="a"/>'), "catches the link"),
        (element("endEvent", "x", on("cancel")), "only stand in a transaction"),
        (element("endEvent", "x", on("compensate", activityRef="y")), "no activity 'y'"),
        (boundary("x", "nothing", on("error")), "no activity"),
        (notes("a") + boundary("x", "a", on("compensate")), "needs an association"),
        (notes("a") + element("sequenceFlow", "x", sourceRef="a", targetRef="b"), "targetRef 'b'"),
        (element("task", "x") + flows("start x x"), "loop that never waits"),
        (element("startEvent", "s") + element("startEvent", "x"), "another start event"),
    ],
)
def test_what_cannot_run_is_refused_by_file_line_and_element(rig, inside, why):
    with pytest.raises(UsageError, match=rf"^model\.bpmn, line [34]: \w+ 'x': .*{re.escape(why)}"):
        rig.load(process(inside))


def test_another_language_in_a_condition_is_refused(rig):
    flow = when("a", "b", "x = 1").replace("<conditionExpression>", '<conditionExpression language="feel">')
    with pytest.raises(UsageError, match="sequenceFlow 'a-b': expressions are JavaScript, not feel"):
        rig.load(process(notes("a", "b"), flow))


def test_a_modellers_extension_properties_count_and_its_unused_fields_are_warned_of(rig):
    teams = properties(ResponsibleTeams="Sales").replace("custom:", "camunda:")
    rig.load(process(element("userTask", "ask", teams, **{"camunda:followUpDate": "2030-01-01T09:00:00"}))).run()
    assert rig.odf.tasks()[0].teams == ["Sales"]
    assert Odf.check(rig.folder)["p"] == ["model.bpmn, line 3: userTask 'ask': the attribute followUpDate is not used"]


BOMB = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))


@pytest.mark.parametrize(
    ("text", "why"),
    [
        pytest.param(f'<!DOCTYPE d [<!ENTITY e0 "ha">{BOMB}]>' + definitions("&e12;"), "entit", id="bomb"),
        pytest.param(
            '<!DOCTYPE d [<!ENTITY e SYSTEM "usecase.properties">]>' + definitions("&e;"), "entities", id="file"
        ),
        pytest.param(definitions("<!--" + " " * 5_000_000 + "-->"), "larger than the 5,000,000 bytes", id="large"),
        pytest.param(definitions("<a>" * 70 + "</a>" * 70), "more than 64 deep", id="deep"),
        pytest.param(definitions("<a>" * 99_000 + "</a>" * 99_000), "line 2: .*depth", id="deeper"),
        pytest.param(definitions("<script>a < b</script>"), "line 2: .*CDATA", id="unescaped"),
        pytest.param("<html/>", "not BPMN 2.0", id="other"),
        pytest.param(definitions(), "has no process", id="no process"),
        pytest.param("", "can't be read", id="empty"),
    ],
)
def test_a_file_that_is_unsafe_or_not_bpmn_is_refused(rig, text, why):
    (rig.folder / "model.bpmn").write_text(text)
    with pytest.raises(UsageError, match=rf"^model\.bpmn.*{why}"):
        rig.open()


def test_sub_processes_nested_up_to_the_limit_run(rig):
    inside = notes("deep")
    for level in range(60):
        inside = element("subProcess", f"s{level}", inside)
    assert (rig.load(process(inside)).run().state, rig.log) == ("completed", ["deep"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-1"])
def test_a_file_is_read_in_the_encoding_that_it_declares(rig, encoding):
    text = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\n{definitions(PLAIN)}'
    (rig.folder / "Model.BPMN").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert rig.open().run().variables == {"text": "é"}


def test_hidden_folders_environments_and_other_use_cases_are_passed_over(rig):
    for name in (
        ".git/a.bpmn",
        "._a.bpmn",
        "env/lib/a.bpmn",
        "env/pyvenv.cfg",
        "other/a.bpmn",
        "other/usecase.properties",
    ):
        (rig.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (rig.folder / name).write_text("broken")
    (rig.folder / "models").mkdir()
    (rig.folder / "models/a.bpmn").write_text(definitions(PLAIN))
    assert Odf.check(rig.folder) == {"p": []}
    with pytest.raises(UsageError, match=r"models/a\.bpmn, line 2: process 'p': model\.bpmn has another process"):
        rig.load(PLAIN)


def test_check_warns_of_plain_tasks_and_processes_that_are_not_executable(rig):
    drawn = process(element("serviceTask", "vague"), id="customer", isExecutable="false")
    assert rig.load(process(element("task", "t"), isExecutable="false"), drawn).run().state == "completed"
    result = CliRunner().invoke(main, ["-u", str(rig.folder), "check"])
    assert result.exit_code == 0
    for warning in ("process 'p': it is marked as not executable", "line 3: task 't': a plain task", "'customer'"):
        assert warning in result.output


def test_a_use_case_without_bpmn_files_imports_neither_xml_nor_javascript(tmp_path):
    code = """if True:
        import sys
        from odf.app import Odf
        from odf.core import ManualTask, Process
        Odf.of(Process("p", [ManualTask("m")]), dataDir=".").close()
        assert not {"lxml", "quickjs", "odf.bpmn.model"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
