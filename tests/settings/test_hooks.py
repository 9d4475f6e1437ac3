"""The order of hooks, pluggy's options, and whose fault a failure is."""

import pytest

from odf.app import Odf
from odf.core import BotTask, Process, UsageError, hookimpl


class Book(BotTask):
    def run(self): ...


def plugin(name, hook, function, **options):
    return type(name, (), {hook: staticmethod(hookimpl(**options)(function))})()


@pytest.fixture
def load(tmp_path):
    return lambda *plugins: Odf.of(Process("books", [Book]), plugins=plugins, dataDir=tmp_path)


@pytest.mark.parametrize("hook", ["odf_processes", "odf_modules", "odf_setup", "odf_event"])
def test_hooks_are_called_as_loaded_but_for_pluggys_options(load, hook):
    calls = []

    def noting(name, **options):
        return plugin(name, hook, lambda: calls.append(name), **options)

    def around():
        calls.append("before")
        answers = yield
        calls.append("after")
        return answers

    def old_style():
        outcome = yield
        calls.append(outcome.get_result())

    wrappers = plugin("New", hook, around, wrapper=True), plugin("Old", hook, old_style, hookwrapper=True)
    with load(noting("last", trylast=True), noting("a"), *wrappers, noting("b"), noting("first", tryfirst=True)) as odf:
        odf.pause()
    assert [type(calls.pop(5)), calls] == [list, ["before", "first", "a", "b", "last", "after"]]


def test_a_wrapper_changes_the_answers(load):
    def without_drafts():
        return [[one for one in answer if one.name != "draft"] for answer in (yield)] + [[Process("added", [Book])]]

    bringing = plugin("Bringing", "odf_processes", lambda: (Process(name, [Book]) for name in ("draft", "kept")))
    with load(plugin("Filter", "odf_processes", without_drafts, wrapper=True), bringing) as odf:
        assert odf.processes() == ["kept", "added", "books"]


def passes():
    return (yield)


def forgets():
    yield


def fails_early():
    raise OSError("no driver")
    yield


def fails_late():
    yield
    raise OSError("no driver")


@pytest.mark.parametrize(
    ("function", "is_wrapper", "message"),
    [
        (lambda: 1 / 0, False, "can't load odf_processes of 'Faulty': ZeroDivisionError"),
        (lambda: 1, False, "odf_processes of 'Faulty' must return a list"),
        (forgets, True, "the wrapper odf_processes of 'Faulty' must return the list of answers"),
        (fails_early, True, "can't load odf_processes of 'Faulty': OSError: no driver"),
        (fails_late, True, "can't load odf_processes of 'Faulty': OSError: no driver"),
    ],
)
def test_a_fault_names_its_plugin_and_not_the_wrapper_around_it(load, function, is_wrapper, message):
    outer = plugin("Outer", "odf_processes", passes, wrapper=True)
    with pytest.raises(UsageError, match=message):
        load(outer, plugin("Faulty", "odf_processes", function, wrapper=is_wrapper))


@pytest.mark.parametrize(("function", "is_wrapper"), [(lambda: 1 / 0, False), (fails_early, True), (fails_late, True)])
def test_a_listener_that_fails_is_named_and_the_others_still_hear(load, warnings, function, is_wrapper):
    heard = []
    faulty = plugin("Faulty", "odf_event", function, wrapper=is_wrapper)
    with load(faulty, plugin("Sound", "odf_event", lambda event: heard.append(event.kind))) as odf:
        odf.pause()
    assert heard == ["operator.pause"]
    assert ["listener of 'Faulty' failed on operator.pause" in line for line in warnings] == [True]


def test_the_use_cases_vault_is_asked_before_an_earlier_plugins(load):
    from odf.secrets import Secrets

    vaults = [plugin(word, "odf_secret", lambda name, word=word: word * 3) for word in ("earlier", "later")]
    with load(*vaults) as odf:
        assert odf.get(Secrets).get("token") == "later" * 3
