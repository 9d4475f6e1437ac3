"""A use case's BPMN files as graphs."""

from collections.abc import Iterator
from pathlib import Path

from odf.bpmn.commands import Commands
from odf.bpmn.followup import FollowUp
from odf.bpmn.model import Model
from odf.bpmn.reader.container import ELEMENTS
from odf.bpmn.reader.document import Document, Tag
from odf.bpmn.reader.process import read_process
from odf.bpmn.sandbox import Sandbox, ScriptLimits
from odf.bpmn.scripts import Scripts
from odf.bpmn.throwing import Catchable
from odf.core import UsageError, UseCase
from odf.engine import UNDO, Engine, Graph
from odf.flow.calls import called_from, check_call


class Library:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._scripts = Scripts(Sandbox(engine.container.get(ScriptLimits)), Commands(engine))
        self._files: dict[str, str] = {}
        engine.listeners.append(FollowUp())

    def load(self, files: dict[Path, str]) -> list[Model]:
        """With each of `files` comes its path inside its use case, by which messages call it."""
        known: dict[str, Graph] = dict(self._engine.catalog.graphs)
        usecase, found = self._engine.container.get(UseCase), list[tuple[Tag, Model]]()
        for path, name in files.items():
            for tag, model in self._read(Document.read(path, name)):
                found.append((tag, model))
                usecase.process_folders[model.name] = path.parents[name.count("/")]
        started: dict[str, str] = {}
        for tag, model in found:
            if known.setdefault(model.name, model) is not model:
                raise tag.refuse(f"{self._files.get(model.name, 'the use case')} has another process of this name")
            self._files[model.name] = tag.document.name
            for key in model.starts:
                if key.startswith("message:") and started.setdefault(key, model.name) != model.name:
                    raise tag.refuse(f"its start message also starts '{started[key]}', and a message has one receiver")
        for _, model in found:
            self._link(model, known)
        return [model for _, model in found]

    def restore(self, name: str, source: str) -> Model:
        document = Document(self._files.get(name, f"the stored definition of '{name}'"), source)
        model = read_process(self._engine, self._scripts, document.shared[name], restoring=True)
        self._link(model, self._engine.catalog.graphs, restoring=True)
        return model

    def _read(self, document: Document) -> Iterator[tuple[Tag, Model]]:
        """A pool that is only drawn, beside a process that runs, is left out with a warning."""
        found, left_out = [], []
        for tag in document.root.children("process"):
            try:
                found.append((tag, read_process(self._engine, self._scripts, tag)))
            except UsageError as error:
                if tag.flag("isExecutable", True) and tag.child(*ELEMENTS):
                    raise
                left_out.append((tag, error))
        if not found:
            raise left_out[0][1] if left_out else document.root.refuse("the file has no process")
        found[0][1].warnings += [
            f"process '{tag.id}' is not executable, and is left out: {why}" for tag, why in left_out
        ]
        yield from found

    def _link(self, model: Model, known: dict[str, Graph], restoring: bool = False) -> None:
        """Check what it calls, and let the errors of Python processes reach its events."""
        for tag, name in model.calls if not restoring else ():
            try:
                check_call(name, known)
            except UsageError as error:
                raise tag.refuse(str(error)) from None
        for graph in called_from(model, known):
            if graph.format == "python" and not graph.last_resorts:
                graph.last_resorts.append(Catchable())
                for node in graph.nodes.values():
                    node.recoveries += graph.last_resorts * (node.id != UNDO)
