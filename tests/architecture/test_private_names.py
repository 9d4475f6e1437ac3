"""A library may change a private name in any release. The few that odf uses are listed here, each with its test."""

import abc
import ast
import dataclasses
import email
import re

import pytest
from lxml import etree
from source_files import modules, nodes

TESTED = {"_Element", "_payload", "__abstractmethods__", "__dataclass_params__"}
# Python documents these, although they look private.
PUBLIC = {"_asdict", "_exit", "_fields", "_make", "_replace"}
# The last line is SQLAlchemy's, which documents them too.
DOCUMENTED_DUNDERS = """
    aenter aexit annotations bases call cause class closure code contains context defaults delitem dict doc enter eq
    exit file func future getitem globals hash init init_subclass iter len main members module mro name new notes path
    qualname repr self setattr setitem spec str subclasses suppress_context traceback value wrapped
    table tablename"""


def test_a_mails_undecoded_body_is_in_its_payload():
    mail = email.message_from_bytes(b"Content-Type: text/plain; charset=ascii\n\ncaf\xe9")
    assert mail._payload.encode(errors="surrogateescape") == b"caf\xe9"


@pytest.mark.parametrize("frozen", [True, False])
def test_a_dataclass_tells_whether_it_is_frozen(frozen):
    assert dataclasses.make_dataclass("Thing", [], frozen=frozen)().__dataclass_params__.frozen is frozen


def test_lxml_names_the_class_of_its_elements():
    assert isinstance(etree.fromstring("<a/>"), etree._Element)


def test_an_abstract_class_lists_what_is_missing():
    assert abc.ABCMeta("Task", (), {"run": abc.abstractmethod(lambda self: ...)}).__abstractmethods__ == {"run"}


def word(node):
    return "super" if getattr(getattr(node, "func", None), "id", "") == "super" else getattr(node, "id", None)


def own_names(tree):
    """The attributes that a module's classes define or set, and its functions."""
    for node in nodes(tree):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and word(node.value) == "self":
            yield node.attr


def used_names(tree):
    """Each name, and whether it is asked of `self`, where it may be inherited from one of odf's own classes."""
    for node in nodes(tree):
        if isinstance(node, ast.Attribute):
            yield node.attr, word(node.value) in ("self", "cls", "super")
        elif isinstance(node, ast.Call) and word(node.func) in ("getattr", "hasattr", "setattr"):
            yield str(getattr(node.args[1], "value", "")), False
        elif isinstance(node, ast.Import | ast.ImportFrom):
            paths = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
            yield from ((part, False) for path in paths for part in path.split("."))


def private_names(tree, inherited=frozenset()):
    own = set(own_names(tree))
    return {
        name
        for name, of_self in used_names(tree)
        if name.startswith("_") and not re.match("_sys_|__odf_", name)
        if name not in own | PUBLIC and not (of_self and name in inherited)
        if not (name.endswith("__") and name.strip("_") in DOCUMENTED_DUNDERS.split())
    }


@pytest.mark.slow
def test_no_other_private_name_of_a_library_is_used():
    inherited = {name for tree in modules().values() for name in own_names(tree)}
    found = {path: private_names(tree, inherited) for path, tree in modules().items()}
    assert {path: names - TESTED for path, names in found.items() if names - TESTED} == {}
    assert set().union(*found.values()) == TESTED


@pytest.mark.parametrize(
    "code", ["provider._cls", "getattr(kind, '_is_protocol')", "from pluggy._hooks import HookImpl", "f.__scope__ = 1"]
)
def test_each_way_of_using_one_is_found(code):
    assert len(private_names(ast.parse(code))) == 1
