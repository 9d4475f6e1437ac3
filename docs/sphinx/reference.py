"""The API reference: a page for each package, with the names in its `__all__` and their docstrings."""

import inspect
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from textwrap import indent
from types import ModuleType
from typing import Literal, get_origin

from sphinx.pycode import ModuleAnalyzer
from sphinx.util.typing import restify

ROOT = Path(__file__).parents[2]
INNER = (
    "odf.core.hooks",
    "odf.cli.invocation",
    "odf.entities.operations",
    "odf_console.accounts",
    "odf_console.server",
)
"""The modules inside a package that users import too."""
FOR_EXTENSIONS = (
    "odf.engine", "odf.flow", "odf.loading", "odf.manual", "odf.output", "odf.restores", "odf.store", "odf.system",
    "odf_console.accounts", "odf_console.server",
)  # fmt: skip
"""No use case needs these. Their classes show only the members that have a docstring."""


def exported(module: ModuleType) -> list[str]:
    if module.__name__ == "odf.core.hooks":
        return [name for name in vars(module) if name.startswith("odf_")]
    return list(getattr(module, "__all__", ()))


@cache
def modules() -> list[ModuleType]:
    """Those that export any name, in the reference's order."""
    names = [f"odf.{file.parent.name}" for file in ROOT.glob("odf/*/__init__.py")]
    names += [*(file.parent.name for file in ROOT.glob("plugins/*/__init__.py")), *INNER]
    names.sort(key=lambda name: (name in FOR_EXTENSIONS, not name.startswith("odf.core"), name != "odf.app", name))
    return [module for module in map(import_module, names) if exported(module)]


@cache
def _places() -> dict[tuple[str, int], list[str]]:
    places: dict[tuple[str, int], list[str]] = {}
    for module in modules():
        for name in exported(module):
            places.setdefault((name, id(getattr(module, name))), []).append(module.__name__)
    return places


def home(name: str, value: object) -> str:
    """Of the modules that export it, the one whose page describes it."""
    places = _places()[name, id(value)]
    return next((one for one in places if f"{getattr(value, '__module__', '')}.".startswith(f"{one}.")), places[0])


def kind(value: object) -> str:
    if inspect.isclass(value):
        return "exception" if issubclass(value, BaseException) else "class"
    return "function" if inspect.isfunction(value) else "data"


def _is_ours(value: object) -> bool:
    return str(getattr(value, "__module__", "")).startswith("odf")


@cache
def _comments(module: str) -> dict[tuple[str, str], list[str]]:
    """The strings below a module's assignments, by class and name."""
    return ModuleAnalyzer.for_module(module).find_attr_docs()


def docstring(name: str, value: object) -> str:
    """What was written for this very name: neither a base's docstring, nor the one that a dataclass makes up."""
    if inspect.ismodule(value) or (kind(value) != "data" and _is_ours(value)):
        return "" if (value.__doc__ or "").startswith(f"{name}(") else inspect.cleandoc(value.__doc__ or "")
    ours = [module for module in list(sys.modules.values()) if module.__name__.startswith("odf")]
    holders = [module.__name__ for module in ours if vars(module).get(name, ours) is value]
    return next(filter(None, ("\n".join(_comments(one).get(("", name), ())).strip() for one in holders)), "")


def is_method(member: object) -> bool:
    return inspect.isroutine(member) or isinstance(member, property | cached_property)


def is_public(cls: type) -> bool:
    return not _is_ours(cls) or (cls.__name__, id(cls)) in _places()


def members(cls: type) -> dict[str, str]:
    """Public attributes and methods, each with its docstring, without those that a base's own entry describes.

    What an inner class adds to an exported one, as `BuiltInRung` does to `Rung`, is the engine's business.
    """
    bases = cls.__mro__[1:]
    extends_ours = any(_is_ours(base) and is_public(base) for base in bases)
    described = [base for base in bases if extends_ours or is_public(base)]
    inherited = {name for base in described for name in (*dir(base), *inspect.get_annotations(base))}
    found = {}
    for base in (one for one in reversed(cls.__mro__) if not any(one in other.__mro__ for other in described)):
        for name in (*inspect.get_annotations(base), *vars(base)):
            comment = "\n".join(_comments(base.__module__).get((base.__qualname__, name), ()))
            text = vars(base)[name].__doc__ if is_method(vars(base).get(name)) else comment
            if not name.startswith("_") and (text or name not in inherited):
                found[name] = text or found.get(name, "")
    return found


def _entry(module: ModuleType, name: str) -> Iterator[str]:
    value = getattr(module, name)
    if (elsewhere := home(name, value)) != module.__name__:
        yield f".. py:{kind(value)}:: {name}\n\n   The same as :py:obj:`{elsewhere}.{name}`."
    elif kind(value) == "data" or not _is_ours(value):
        is_plain = type(value) in (str, int, float) or get_origin(value) is Literal
        shown = f"\n   :value: {repr(value).removeprefix('typing.')}" if is_plain else ""
        yield f".. py:{kind(value)}:: {name}{shown}\n\n{indent(docstring(name, value), '   ')}"
    else:
        yield f".. auto{kind(value)}:: {name}{'()' * hasattr(value, 'model_fields')}"  # pydantic's says only **data
        if inspect.isclass(value):
            base = next(one for one in value.__mro__[1:] if is_public(one))
            if base is not object and base.__module__ not in ("abc", "typing"):
                yield f"\n   Extends {restify(base, 'smart')}."
            yield from _member_entries(value, all_of_them=module.__name__ not in FOR_EXTENSIONS)


def _member_entries(cls: type, all_of_them: bool) -> Iterator[str]:
    """A dataclass's field without a docstring is in its signature already."""
    fields = getattr(cls, "__dataclass_fields__", ())
    for name, text in members(cls).items():
        member = inspect.getattr_static(cls, name, None)
        if text or (all_of_them and name not in fields):
            sort = "method" if is_method(member) else "attribute"
            yield f"\n   .. auto{'property' if isinstance(member, property | cached_property) else sort}:: {name}"


def page(module: ModuleType) -> str:
    """As reStructuredText."""
    name = module.__name__
    entries = ("\n".join(_entry(module, one)) for one in sorted(exported(module), key=lambda one: one != "Odf"))
    return "\n\n".join([f"{name}\n{'=' * len(name)}", f".. automodule:: {name}", *entries]) + "\n"
