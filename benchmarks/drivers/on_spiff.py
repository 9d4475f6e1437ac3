"""SpiffWorkflow: five script tasks, with the workflow saved to SQLite after each. It is a library, with no queue."""

import sqlite3
from contextlib import suppress

from SpiffWorkflow.bpmn import BpmnWorkflow
from SpiffWorkflow.bpmn.exceptions import WorkflowTaskException
from SpiffWorkflow.bpmn.parser import BpmnParser
from SpiffWorkflow.bpmn.script_engine import PythonScriptEngine, TaskDataEnvironment
from SpiffWorkflow.bpmn.serializer import BpmnWorkflowSerializer
from workload import STEPS, folder, measure, work

elements = ['<startEvent id="n0"/>', f'<endEvent id="n{STEPS + 1}"/>']
elements += [f'<sequenceFlow id="f{n}" sourceRef="n{n}" targetRef="n{n + 1}"/>' for n in range(STEPS + 1)]
elements += [
    f'<scriptTask id="n{n}" name="step"><script>value = work(record, {n}, value)</script></scriptTask>'
    for n in range(1, STEPS + 1)
]
parser = BpmnParser()
parser.add_bpmn_str(
    '<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL">'
    f'<process id="chain" isExecutable="true">{"".join(elements)}</process></definitions>'
)
spec, serializer = parser.get_spec("chain"), BpmnWorkflowSerializer()
scripts = PythonScriptEngine(TaskDataEnvironment({"work": work}))
database = sqlite3.connect(f"{folder}/spiff.db", isolation_level=None)
database.execute("PRAGMA journal_mode = WAL")
database.execute("PRAGMA synchronous = FULL")
database.execute("CREATE TABLE saved (record INTEGER PRIMARY KEY, value INTEGER, workflow TEXT)")


def run_one(record):
    def save(task):
        if task.task_spec.bpmn_name == "step":
            row = (record, task.data["value"], serializer.serialize_json(workflow))
            database.execute("REPLACE INTO saved VALUES (?, ?, ?)", row)

    workflow = BpmnWorkflow(spec, script_engine=scripts)
    workflow.get_next_task().set_data(record=record, value=0)
    with suppress(WorkflowTaskException):
        workflow.do_engine_steps(did_complete_task=save)


measure(
    lambda records: [run_one(record) for record in records],
    lambda: database.execute("SELECT count(*) FROM saved WHERE value = ?", [STEPS]).fetchone()[0],
)
