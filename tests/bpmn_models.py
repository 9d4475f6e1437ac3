"""Small BPMN models for tests, and a use case to run them in."""

import itertools
import threading
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import pytest

from odf.core import hookimpl
from odf.core.tasks import ProcessStopped

SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the outside test data is not beside the repository")
MODULES = ["fail-fast", "persisting", "multi-process"]


def definitions(*parts):
    return (
        '<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" id="d"'
        ' xmlns:bpmn="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:custom="http://banklingo.com/schema/bpmn"'
        ' xmlns:camunda="http://camunda.org/schema/1.0/bpmn" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">\n'
        + "\n".join(parts)
        + "\n</definitions>"
    )


def element(kind, id, *inside, **attributes):
    written = "".join(f" {name}={quoteattr(str(value))}" for name, value in attributes.items())
    return f'<{kind} id="{id}"{written}>' + "\n".join(inside) + f"</{kind}>"


def process(*inside, id="p", **attributes):
    return element("process", id, "", *inside, **attributes)


def flows(*chains):
    """Each chain is ids with spaces between. `start` and `end` events, of any suffix, are declared along."""
    pairs = [pair for chain in chains for pair in itertools.pairwise(chain.split())]
    ids = dict.fromkeys(id for pair in pairs for id in pair)
    events = [element(f"{kind}Event", id) for id in ids for kind in ("start", "end") if id.startswith(kind)]
    return "\n".join(events + [f'<sequenceFlow id="{a}-{b}" sourceRef="{a}" targetRef="{b}"/>' for a, b in pairs])


def when(source, target, condition):
    written = f"<conditionExpression>{escape(condition)}</conditionExpression>"
    return element("sequenceFlow", f"{source}-{target}", written, sourceRef=source, targetRef=target)


def properties(**values):
    written = "".join(f'<custom:property name="{k}">{escape(v)}</custom:property>' for k, v in values.items())
    return f"<extensionElements><custom:properties>{written}</custom:properties></extensionElements>"


def script(id, code, *inside, **attributes):
    return element("scriptTask", id, f"<script>{escape(code)}</script>", *inside, **attributes)


def service(id, command, *inside, **values):
    return element("serviceTask", id, properties(ConnectorKey=command, **values), *inside)


def notes(*ids, **attributes):
    """Tasks that each add their id to the rig's `log`."""
    return "\n".join(script(id, f"doCmd('note', '{id}')", **attributes) for id in ids)


def on(kind, reference=None, **attributes):
    attributes |= {f"{kind}Ref": reference} if reference else {}
    return f"<{kind}EventDefinition " + " ".join(f'{k}="{v}"' for k, v in attributes.items()) + "/>"


def timer(text, kind="timeDuration"):
    return f"<timerEventDefinition><{kind}>{escape(text)}</{kind}></timerEventDefinition>"


def condition(text):
    return f"<conditionalEventDefinition><condition>{escape(text)}</condition></conditionalEventDefinition>"


def boundary(id, activity, definition, interrupts=True):
    return element("boundaryEvent", id, definition, attachedToRef=activity, cancelActivity=str(interrupts).lower())


def compensation(activity, handler):
    return boundary(f"{activity}_undo", activity, on("compensate")) + element(
        "association", f"{activity}_by", sourceRef=f"{activity}_undo", targetRef=handler
    )


def each(collection, item="item", sequential=False, output=None, until=None):
    inside = f'<loopDataInputRef>{collection}</loopDataInputRef><inputDataItem name="{item}"/>'
    if output:
        inside += f'<loopDataOutputRef>{output[1]}</loopDataOutputRef><outputDataItem name="{output[0]}"/>'
    if until:
        inside += f"<completionCondition>{escape(until)}</completionCondition>"
    kind = "multiInstanceLoopCharacteristics"
    return f'<{kind} isSequential="{str(sequential).lower()}">{inside}</{kind}>'


class Rig:
    """A use case in a folder. With `restarts`, the engine is closed and opened anew after every step."""

    def __init__(self, folder, start, clock, restarts=False):
        self.folder, self.clock, self.restarts, self._start = folder, clock, restarts, start
        self.log, self.processes, self.odf, self.opened = [], [], None, 0
        self.commands = {"note": self.log.append}
        self._stepped = threading.Event()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "usecase.properties").write_text("code=rig\n")

    @hookimpl
    def odf_commands(self):
        return self.commands

    @hookimpl
    def odf_processes(self):
        return self.processes

    @hookimpl
    def odf_setup(self, engine):
        def step(run, attempt):
            self._stepped.set()
            return run(attempt)

        if self.restarts:
            engine.interceptors.append(step)

    def load(self, *parts, **settings):
        """Write one file of these processes and declarations, and open the use case."""
        (self.folder / "model.bpmn").write_text(definitions(*parts), "utf-8")
        return self.open(**settings)

    def open(self, **settings):
        if self.odf:
            self.odf.close()
        self._settings, self.opened = {"errorHandlingModule": "persisting", **settings}, self.opened + 1
        self.odf = self._start(self.folder, plugins=[self], **self._settings)
        return self

    def run(self, variables=None, process="p", wait=0, **terms):
        """Submit one record, work, and return it."""
        [self.id] = self.odf.submit(process, [variables or {}], **terms)
        return self.work(wait)

    def work(self, wait=0):
        until = self.clock.time() + wait
        while True:
            self._stepped.clear()
            with suppress(ProcessStopped):
                self.odf.run_until_idle(max(0, until - self.clock.time()), stop=self._stepped)
            if not self._stepped.is_set():
                return self.record if hasattr(self, "id") else None
            self.open(**self._settings)

    @property
    def record(self):
        return next(record for record in self.odf.records() if record.id == self.id)

    @property
    def tasks(self):
        return sorted(task.step for task in self.odf.tasks())

    def answer(self, step, answer=None, **terms):
        self.odf.complete(next(task.id for task in self.odf.tasks() if task.step == step), answer, **terms)
        return self.work()

    def visited(self):
        """The elements in the record's history."""
        kinds = ("step.passed", "step.completed")
        return [event.step for event in self.odf.show(self.id).history if event.kind in kinds]
