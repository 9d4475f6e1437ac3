"""Use cases that are joined by `plugins=` share one value for each key. This refuses those that want different ones."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import TypeAdapter, ValidationError

from odf.core import UsageError, UseCase
from odf.engine import Engine, TaskNode
from odf.loading.keys import Reader
from odf.loading.properties import Entry
from odf.loading.sources import KeySource
from odf.loading.usecase import Loaded

ERROR_MODULE = "errorhandlingmodule"
_LABELS = ("name", "version")  # they change nothing that a use case does


def refuse_disagreements(engine: Engine, loaded: Loaded, error_module: Callable[[Entry | None], object]) -> None:
    """Call it once the processes are compiled. `error_module` gives what an entry names, or the default."""
    problems = []
    for key in dict.fromkeys(key for one in loaded.included.values() for key in one.entries if key not in _LABELS):
        chosen = loaded.keys.entry(key) or (loaded.error_binding if key == ERROR_MODULE else None)
        if not chosen or not any(chosen is one.entries.get(key) for one in loaded.included.values()):
            continue  # the site has decided
        for folder, own, readers in _others(engine, loaded, key, chosen):
            if key == ERROR_MODULE:
                agrees = error_module(own) is error_module(chosen)
            elif readers:
                agrees = all(_meaning(loaded, own, one) == _meaning(loaded, chosen, one) for one in readers)
            else:
                agrees = own is None or loaded.keys.text(own) == loaded.keys.text(chosen)
            if not agrees:
                wish = f"sets another ({own.origin})" if own else "relies on the default"
                problems.append(
                    f"'{chosen.base.name}' and '{folder.name}' disagree on '{chosen.key}':"
                    f" the first sets a value ({chosen.origin}), and the second {wish}"
                )
                break
    if problems:
        place = loaded.package.file if loaded.package else "your own settings"
        raise UsageError(
            "".join(f"{problem}.\n" for problem in problems) + "Use cases in `plugins` share their settings."
            f" Decide each of these in {place}, or keep the use cases apart with `odf site`"
        )


def _others(
    engine: Engine, loaded: Loaded, key: str, chosen: Entry
) -> Iterator[tuple[Path, Entry | None, list[Reader]]]:
    """Each other use case that has a say on the key, with its own entry and the fields that it concerns.

    One has no say if a use case that includes it sets the key, or if it leaves the key to one that it includes.
    """
    setting = {folder for folder, one in loaded.included.items() if key in one.entries}
    overruled = {below for folder in setting for below in _below(loaded, folder)}
    readers = loaded.keys.readers.get(key, [])
    for folder, one in loaded.included.items():
        own = one.entries.get(key)
        if own is chosen or folder in overruled:
            continue
        if own:
            yield folder, own, readers
        elif key != "modules" and not setting & _below(loaded, folder):
            relying = [
                one for one in readers if not one.field.is_required() and _uses(engine, loaded, folder, one.model)
            ]
            if relying:
                yield folder, None, relying


def _below(loaded: Loaded, folder: Path) -> set[Path]:
    """All that a use case includes, at any depth."""
    found, todo = set[Path](), [folder]
    while todo:
        new = loaded.included[todo.pop()].includes & loaded.included.keys() - found
        found |= new
        todo += new
    return found - {folder}


def _uses(engine: Engine, loaded: Loaded, folder: Path, model: type) -> bool:
    """Whether a use case defines the model, or has a process that it concerns.

    The framework's concern them all, and so do those that set up one of its plugins, such as where alerts go.
    """
    usecase = engine.container.get(UseCase)
    graphs = [graph for graph in engine.catalog.graphs.values() if usecase.folder_of(graph.name) == folder]
    if re.fullmatch(r"odf\..+|odf_\w+\.plugin", model.__module__):
        return bool(graphs)
    tasks = [node for graph in graphs for node in graph.nodes.values() if isinstance(node, TaskNode)]
    return loaded.folder_of(model) == folder or any(model in task.plan.needs for task in tasks)


def _meaning(loaded: Loaded, entry: Entry | None, reader: Reader) -> Any:
    """The field's value under this entry, so that `2` equals `2.0`, and `inbox` in two folders differs."""
    field, value = reader.field, None
    if entry and (field.annotation is str or not loaded.keys.is_blank(entry)):
        value = KeySource(reader.model, loaded.keys).prepare_field_value(entry.key, field, entry, False)
        with suppress(ValidationError, TypeError):
            kind: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
            value = TypeAdapter(kind).validate_python(value)
    elif not field.default_factory_takes_validated_data:
        value = field.get_default(call_default_factory=True)
    return (loaded.folder_of(reader.model) / value.expanduser()).resolve() if isinstance(value, Path) else value
