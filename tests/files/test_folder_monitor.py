import os
import sys
from contextlib import closing
from pathlib import Path

import pytest
from odf_files import FolderMonitorTask, SheetSplitTask

from odf.core import BotTask, Process, TaskInput
from odf.testing import OdfTest, fault_sweep


class Read(BotTask):
    def __init__(self, file: TaskInput):
        self.file = file

    def run(self):
        return {"text": Path(self.file["path"]).read_text()}


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def watch(start, inbox):
    def watch(steps=(Read,), **options):
        monitor = type("Inbox", (FolderMonitorTask,), {"folder": inbox, **options})
        return start(Process("files", [monitor, *steps]), errorHandlingModule="persisting")

    return watch


def taken(odf, wait=60):
    odf.run_until_idle(wait)
    assert odf.errors() == []
    return sorted((record.reference, record.variables.get("text")) for record in odf.records())


def test_each_file_is_taken_once_and_moved_aside(watch, inbox):
    for name in ("a.txt", "B.TXT", "c.pdf"):
        (inbox / name).write_text(name)
    assert taken(watch(pattern="*.txt")) == [("B.TXT", "B.TXT"), ("a.txt", "a.txt")]
    assert sorted(path.name for path in inbox.iterdir()) == ["c.pdf", "taken"]
    assert len(taken(watch(pattern="*.txt"))) == 2


def test_a_name_comes_again_only_with_new_content_even_after_a_purge(watch, inbox):
    odf = watch()
    (inbox / "a.txt").write_text("Monday")
    taken(odf)
    assert odf.purge(0).transactions == 1
    (inbox / "a.txt").write_text("Monday")
    assert taken(odf) == []
    (inbox / "a.txt").write_text("Tuesday")
    assert taken(odf) == [("a.txt", "Tuesday")]


def test_a_growing_file_waits_though_it_bears_an_old_time(watch, inbox, clock):
    odf = watch()
    for _ in range(4):
        with (inbox / "a.txt").open("a") as file:
            file.write("x")
        os.utime(inbox / "a.txt", (0, 0))
        assert taken(odf, wait=0) == []
        clock.advance(5)
    assert taken(odf) == [("a.txt", "xxxx")]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open for writing")
def test_a_file_whose_writer_stalls_waits_until_it_is_closed(watch, inbox, clock):
    odf = watch()
    with (inbox / "a.txt").open("w") as file:
        print("half", end="", file=file, flush=True)
        assert taken(odf) == []
        clock.advance(3600)
        assert taken(odf) == []
        file.write(" and half")
    assert taken(odf) == [("a.txt", "half and half")]


def test_drafts_and_files_just_begun_are_left(watch, inbox):
    for name in ("~$a.xlsx", ".a.csv.Xy12", "a.csv.part", "a.csv.crdownload", "Thumbs.db"):
        (inbox / name).write_text("x")
    (inbox / "a.csv").touch()
    assert taken(watch()) == []


def test_with_a_marker_a_file_waits_for_it(watch, inbox):
    odf = watch(marker=".done")
    (inbox / "a.txt").write_text("x")
    assert taken(odf) == []
    (inbox / "a.txt.done").touch()
    assert taken(odf) == [("a.txt", "x")]
    assert [path.name for path in inbox.iterdir()] == ["taken"]


def test_files_may_stay_where_they_are(watch, inbox):
    (inbox / "a.txt").write_text("x")
    assert taken(watch(taken=None)) == taken(watch(taken=None)) == [("a.txt", "x")]
    assert [path.name for path in inbox.iterdir()] == ["a.txt"]


def test_a_file_that_changes_before_it_is_moved_is_taken_as_it_ends_up(watch, inbox):
    def take(self, item, transaction):
        if (inbox / "a.txt").read_text() == "first":
            (inbox / "a.txt").write_text("second")
        return FolderMonitorTask.take(self, item, transaction)

    (inbox / "a.txt").write_text("first")
    odf = watch(take=take)
    odf.run_until_idle(60)
    odf.run_until_idle(60)
    assert [record.variables.get("text") for record in odf.records()] == [None, "second"]


def test_a_step_that_is_repeated_after_the_move_finds_the_file(watch, inbox):
    def take(self, item, transaction):
        was_there = (inbox / "a.txt").exists()
        output = FolderMonitorTask.take(self, item, transaction)
        return self.cancel_and_retry_after(0) if was_there else output

    (inbox / "a.txt").write_text("x")
    assert taken(watch(take=take)) == [("a.txt", "x")]


def test_a_missing_folder_is_an_error(watch, inbox):
    odf = watch(folder=inbox / "unmounted")
    with pytest.raises(Exception, match="unmounted does not exist"):
        odf.run_until_idle()
    assert [error.code for error in odf.errors()] == ["FOLDER_MISSING"]


def test_a_sheet_split_reads_the_file_that_was_taken(watch, inbox):
    (inbox / "orders.csv").write_text("id;sku\n007;A\n")
    odf = watch([SheetSplitTask])
    odf.run_until_idle(60)
    assert odf.records()[1].variables == {"id": "007", "sku": "A", "_sys_row": 2, "_sys_origin": "orders.csv, row 2"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
@pytest.mark.parametrize("moved_to", ["taken", None])
def test_a_file_is_taken_whatever_its_name(watch, inbox, moved_to):
    names = {os.fsdecode(b"M\xe4rz.txt"): "M\\xe4rz.txt", "x" * 255: "x" * 255, "a [1]%*.txt": "a [1]%*.txt"}
    for name in names:
        (inbox / name).write_text("x")
    odf = watch(taken=moved_to)
    assert [text for _, text in taken(odf)] == ["x"] * 3
    assert {record.variables["name"] for record in odf.records()} == set(names.values())


USECASE = """
from pathlib import Path
from odf.core import BotTask, Process, TaskInput, hookimpl
from odf_files import FolderMonitorTask

class Inbox(FolderMonitorTask):
    marker = ".done"
    {}

class Delete(BotTask):
    def __init__(self, file: TaskInput):
        self.path = Path(file["path"])

    def run(self):
        self.path.unlink(missing_ok=True)

@hookimpl
def odf_processes():
    return [Process("p", [Inbox, Delete])]
"""


def usecase_with_a_file(folder, inbox, options):
    (folder / "usecase.properties").write_text("code=real\nerrorHandlingModule=persisting\n")
    (folder / "__init__.py").write_text(USECASE.format(f"folder = {str(inbox)!r}; {options}"))
    for name in ("real.csv", "real.csv.done"):
        (inbox / name).write_text("x")
    return folder


@pytest.mark.parametrize("options", ["", "taken = None"])
def test_a_test_works_on_copies_of_the_real_inbox(tmp_path, tmp_path_factory, inbox, options):
    usecase = usecase_with_a_file(tmp_path, inbox, options)
    with closing(OdfTest(tmp_path_factory.mktemp("own"), usecase)) as bench:
        (odf := bench.load()).run_until_idle(60)
        odf.run_until_idle(60)
        assert odf.status().transactions == {"COMPLETED": 1}
    assert sorted(path.name for path in inbox.iterdir()) == ["real.csv", "real.csv.done"]


@pytest.mark.slow
def test_each_run_of_a_sweep_finds_the_real_inbox_as_it_was(tmp_path, inbox):
    report = fault_sweep(usecase_with_a_file(tmp_path, inbox, "settle = 0"), wait=0)
    assert report.cases[0].endings == {"COMPLETED": 1}
    assert sorted(path.name for path in inbox.iterdir()) == ["real.csv", "real.csv.done"]


def test_a_tests_own_files_are_moved(odf_test, tmp_path, inbox):
    odf_test.load(usecase_with_a_file(tmp_path, inbox, "")).run_until_idle(60)
    assert [path.name for path in inbox.iterdir()] == ["taken"]
