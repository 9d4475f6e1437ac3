"""Finding a use case, its plugins and its modules, and what is said when one is wrong."""

import email
import importlib
import sqlite3
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from odf.app import Odf
from odf.core import ErrorHandlingLogic, UsageError


def logic(odf):
    return type(odf.get(ErrorHandlingLogic)).__name__


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("", "FailFastErrorHandling"),
        ("fail-fast", "FailFastErrorHandling"),
        ("com.workfusion.odf2.core.errorhandling.DefaultErrorHandlingModule", "FailFastErrorHandling"),
        ("Persisting  ", "AbstractPersistingErrorHandling"),
        ("odf.transaction.PersistingErrorHandlingModule", "AbstractPersistingErrorHandling"),
        ("multi-process", "MultiProcessErrorHandling"),
        ("multiprocess", "MultiProcessErrorHandling"),
        ("MultiProcessErrorHandlingModule", "MultiProcessErrorHandling"),
        ("com.workfusion.odf2.multiprocess.MultiProcessErrorHandlingModule", "MultiProcessErrorHandling"),
    ],
)
def test_a_built_in_error_module_has_several_names(start, usecase, name, expected):
    code = """
        from odf.multiprocess import *

        def odf_processes():
            return [Process("bakery", [Work]), Process("errors", [ErrorMonitorTask, FinalizeErrorHandlingTask])]
    """
    assert logic(start(usecase(f"errorHandlingModule={name}", code))) == expected


OWN = """
    from injector import provider
    from odf.core import *

    class Forgive(ErrorHandlingLogic):
        def handle_exception(self, error, task):
            return {"forgiven": type(error).__name__}

    class ForgivingModule(OdfModule):
        @provider
        def logic(self) -> ErrorHandlingLogic:
            return Forgive()

    class Empty(OdfModule): ...

    @hookimpl
    def odf_error_handling_modules():
        return {"forgiving": ForgivingModule}
"""


@pytest.mark.parametrize(
    "line",
    [
        "errorHandlingModule=bakery.handling.ForgivingModule",
        "errorHandlingModule=handling:ForgivingModule",
        "errorHandlingModule=handling.Forgive",
        "errorHandlingModule=forgiving\nplugins=handling",
        "modules=handling.Empty, handling.ForgivingModule",
    ],
)
def test_an_own_error_module_is_found_by_path_or_plugin_name(start, usecase, line):
    odf = start(usecase(line, handling=OWN))
    odf.submit("bakery", [{"parts": 0}])
    odf.run_until_idle()
    assert odf.records()[0].variables == {"parts": 0, "forgiven": "ZeroDivisionError"}


def test_an_installed_extension_names_an_error_module(start, usecase, install):
    install("odf", lenient=(OWN, None))
    assert logic(start(usecase("errorHandlingModule=forgiving\nplugins=lenient"))) == "Forgive"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("errorHandlingModule=persistent", "errorHandlingModule: no module is named 'persistent'; did you mean"),
        ("errorHandlingModule=com.workfusion.odf2.Zzz", "there are: fail-fast, persisting, multi-process"),
        ("errorHandlingModule=com.your.package.Custom", "can't load 'com.your.package.Custom'"),
        ("errorHandlingModule=handling.Absent", "has no attribute 'Absent'"),
        ("errorHandlingModule=handling.Empty", "Empty provides no ErrorHandlingLogic"),
        ("errorHandlingModule=bakery.Work", "Work is not a module"),
        ("modules=decimal.Decimal", "Decimal is not a module"),
        ("plugins=absent", "can't load the plugin 'absent'"),
        ("code=" + "x" * 31, "1 to 30 Latin letters"),
        ("code=注文2", "1 to 30 Latin letters"),
        ("databaseUrl=mysql://localhost/bakery", "databaseUrl"),
    ],
)
def test_a_wrong_setting_starts_nothing(usecase, refused, line, message):
    assert message in refused(usecase(line, handling=OWN))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero ({folder}/__init__.py, line 15)"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("import handling", "write `from .handling import ...`"),
        ("del odf_processes", "has no process"),
        ("def odf_processes(): return Process('a', [Work])", "odf_processes of 'bakery' must return a list"),
        ("def odf_processes(): yield 1 / 0", "can't load odf_processes of 'bakery': ZeroDivisionError"),
        ("def odf_processes(extra): ...", "plugin 'bakery'"),
        ("@hookimpl\ndef odf_proceses(): ...", "unknown hook 'odf_proceses'"),
        ("def odf_modules(): return [Work]", "Work is not a module"),
        ("def odf_setup(): raise OSError('no driver')", "can't load odf_setup of 'bakery': OSError: no driver"),
        ("def init(self, url: str): ...\nWork.__init__ = init", "Work asks for str, which no module provides"),
    ],
)
def test_a_mistake_in_the_code_is_named_and_starts_nothing(usecase, refused, code, message):
    folder = usecase(code=code, handling="")
    assert message.format(folder=folder.as_posix()) in refused(folder).replace("\\", "/")


HALF = """
    from odf.core import BotTask, Process, hookimpl

    class Extra(BotTask):
        def run(self): ...

    @hookimpl
    def odf_processes():
        return [Process("extra", [Extra])]
"""


@pytest.mark.parametrize("fault", ["raise OSError('no driver')", "@hookimpl\n    def odf_zzz(): ...", "exit(1)"])
def test_a_broken_extension_is_named_and_left_out_unless_it_is_needed(
    start, usecase, refused, install, warnings, fault
):
    install("odf", snag=(f"{HALF}\n    {fault}", None), lenient=(OWN, None))
    folder = usecase("errorHandlingModule=forgiving")
    assert "this use case needs the plugin 'snag'" in refused(folder, plugins="snag")
    warnings.clear()
    odf = start(folder)
    assert (list(odf.status().processes), logic(odf)) == (["bakery"], "Forgive")
    assert ["'snag'" in line for line in warnings] == [True]


def test_plugins_bring_their_processes_plugins_and_settings_but_not_their_identity(start, usecase):
    usecase("plugins=../bakery", name="deep")
    usecase("code=base\ndataDir=theirs\nplugins=../deep\nerrorHandlingModule=own.Forgive", name="base", own=OWN)
    folder = usecase("plugins=../base, ../deep")
    odf = start(folder)
    assert (list(odf.status().processes), logic(odf)) == (["deep", "base", "bakery"], "Forgive")
    assert (odf.usecase.code, odf.usecase.data_dir) == ("bakery", folder / ".odf")


def test_an_installed_use_case_keeps_its_data_in_the_users_folder(start, install, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_data_path", lambda name, author: tmp_path / "home" / name)
    folder = install("odf.usecases", parcels=(HALF, None))
    (folder / "usecase.properties").write_text("code=${usecase.code}\nversion=${usecase.version}")
    chosen = start("parcels").usecase
    assert (chosen.code, chosen.version) == ("parcels", "2.5")
    assert chosen.data_dir == tmp_path / "home" / "odf" / "installed_parcels"


def test_any_properties_file_of_the_folder_may_be_chosen(start, usecase):
    folder = usecase("name=Test")
    (folder / "live.properties").write_text("name=Live")
    assert start(folder / "live.properties").usecase.name == "Live"


def test_a_folder_hides_no_module_of_its_name(start, usecase):
    assert list(start(usecase(name="email")).status().processes) == ["email"]
    assert sys.modules["email"] is email


def test_two_folders_of_one_name_keep_their_own_code(start, usecase):
    code = "from .names import NAME\ndef odf_processes(): return [Process(NAME, [Work])]"
    opened = [start(usecase(code=code, name=f"{one}/bakery", names=f"NAME = '{one}'")) for one in ("old", "new")]
    assert [list(odf.status().processes) for odf in opened] == [["old"], ["new"]]


def test_a_renamed_folder_does_not_hide_its_data(start, usecase):
    folder = usecase()
    Odf.load(folder).close()
    with pytest.raises(UsageError, match="set code=bakery"):
        start(folder.rename(folder.with_name("store")))


def test_a_database_from_a_newer_release_is_refused_untouched(start, usecase):
    folder = usecase()
    Odf.load(folder).close()
    file = folder / ".odf" / "odf.db"
    with closing(sqlite3.connect(file)) as link, link:
        link.execute("UPDATE odf_bakery_meta SET version = version + 1")
    before = file.read_bytes()
    with pytest.raises(UsageError, match="newer release"):
        start(folder)
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "meant"),
    [("repeatible", "repeatable"), ("handleException", "handle_exception"), ("time_out", "timeout")],
)
def test_a_misspelled_member_of_a_task_is_pointed_out(start, usecase, warnings, name, meant):
    start(usecase(code=f"Work.{name} = False"))
    assert [line.strip() for line in warnings] == [f"task Work: odf doesn't read '{name}'; did you mean '{meant}'?"]


def test_a_task_s_own_members_are_no_slips(start, usecase, warnings):
    start(usecase(code="Work.currency = Work.rates = Work.timeout_message = Work.recovery = Work.recover = ()"))
    assert warnings == []


def test_a_run_method_that_is_never_called_is_pointed_out(start, usecase, warnings):
    code = """
    from odf.transaction import InputMonitorTask

    class Work(InputMonitorTask):
        def poll(self): ...
        def run(self): ...
    """
    start(usecase(code=code))
    assert "task Work: 'run' is never called, since it extends InputMonitorTask" in warnings[0]


@pytest.mark.parametrize(
    ("wanted", "advice"),
    [("Odf", "use MultipleResults"), ("Transaction", "ask for CurrentTransaction"), ("Row", "ask for Input[Row]")],
)
def test_a_task_that_asks_for_a_lookalike_is_told_what_to_ask_for(usecase, refused, wanted, advice):
    code = f"""
    from pydantic import BaseModel
    from odf.app import Odf
    from odf.transaction import Transaction

    class Row(BaseModel):
        parts: int = 1

    class Asks(Work):
        def __init__(self, wanted: {wanted}): ...

    @hookimpl
    def odf_processes():
        return [Process("p", [Asks], input=Row)]
    """
    assert advice in refused(usecase(code=code))


BANK = """
class Bank:
    name = "real"

class Work(BotTask):
    def __init__(self, bank: Bank):
        self.bank = bank

    def run(self):
        return {"bank": self.bank.name}
"""


def test_a_fake_reaches_a_use_case_that_was_imported_under_another_name(start, usecase, tmp_path, monkeypatch):
    folder = usecase(code=BANK, name="firm/payments")
    monkeypatch.syspath_prepend(tmp_path)
    bank = importlib.import_module("firm.payments").Bank
    odf = start(folder, bindings={bank: SimpleNamespace(name="fake")})
    odf.submit("firm.payments", [{}])
    odf.run_until_idle()
    assert odf.records()[0].variables == {"bank": "fake"}


def test_a_binding_that_misses_its_type_is_refused(usecase, refused, tmp_path, monkeypatch):
    folder = usecase(code=BANK, name="house/payments")
    assert "not by a text such as 'Bank'" in refused(folder, bindings={"Bank": object()})
    monkeypatch.syspath_prepend(tmp_path)
    bank = importlib.import_module("house.payments").Bank
    assert "import it from 'payments'" in refused(folder, bindings={bank: object()})
