"""BPMN records through dead workers, stopped steps and faults at every step."""

import fleet
import pytest
from bpmn_models import boundary, definitions, each, element, flows, on, process, script, service

from odf.testing import fault_sweep

pytestmark = pytest.mark.slow

COMMANDS = """
import os, time
from odf.core import BotTask, TaskInput, hookimpl

def once(arguments):
    with open(arguments["file"], "a") as calls:
        calls.write(arguments["name"] + " ")
    if arguments["name"] == "second" and open(arguments["file"]).read().count("second") == 1:
        os._exit(9)

class Slow(BotTask):
    timeout = 2

    def __init__(self, record: TaskInput):
        self.record = record

    def run(self):
        time.sleep(self.record["item"])
        return {"out": len(self.record["sleeps"])}

@hookimpl
def odf_commands():
    return {"once": once}
"""


def use_case(rig, *inside):
    (rig.folder / "__init__.py").write_text(COMMANDS)
    (rig.folder / "model.bpmn").write_text(definitions(process(*inside)))


def test_a_worker_that_dies_in_a_script_repeats_only_the_command_that_it_died_in(rig, workers, tmp_path):
    use_case(rig, script("s", "for (const name of ['first', 'second', 'third']) doCmd('once', {name, file})"))
    [rig.id] = rig.open().odf.submit("p", [{"file": str(tmp_path / "calls")}])
    assert workers.run(rig.folder).wait() == 9
    worker = workers.serve(rig.folder)
    fleet.eventually(lambda: rig.record.state == "completed")
    worker.kill()
    assert (tmp_path / "calls").read_text().split() == ["first", "second", "second", "third"]


def test_a_bot_tasks_timeout_is_caught_by_its_code(rig, workers):
    slow = service("slow", "Slow", each("sleeps", sequential=True, output=("out", "outs")))
    use_case(rig, slow, boundary("late", "slow", on("error", "TIMEOUT")), element("endEvent", "e"), flows("late e"))
    rig.open().odf.submit("p", [{"sleeps": [0, 0]}, {"sleeps": [600]}])
    assert workers.run(rig.folder).wait() == 0
    quick, stopped = (record.variables for record in rig.odf.records(state="completed"))
    assert (quick["outs"], stopped["_lastError"]["errorCode"]) == ([2, 2], "TIMEOUT")


def test_no_fault_leaves_a_reservation_behind_unless_cancelling_it_fails():
    report = fault_sweep("bpmn_patterns", {"compensation": [{"card": "expired"}]})
    assert len(report.cases) > 15
    for case in report.cases[1:]:
        step, kind = case.faults[-1].step.partition("/")[2], case.faults[-1].kind
        if step.startswith("Cancel") and kind not in ("crash", "abort"):
            assert case.endings == {f"failed at {step}": 1}
        elif kind == "lost reply" and step == "ReserveHotel":  # its catch-all waives the doubt
            assert case.problems == [f"in doubt, and nobody is asked: compensation/{step}"]
        else:
            assert not case.problems
