import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from fleet import eventually, notes, wait_for
from loguru import logger

from odf.core import BotTask, Process, UsageError

FOLDER = Path(__file__).with_name("timed_usecase")


@pytest.fixture
def run(start, workers):
    def run(process, *rows, **settings):
        odf = start(FOLDER, clock=None, **settings)
        odf.submit(process, [{"does": row} if isinstance(row, str) else row for row in rows])
        odf.run_until_idle()
        return odf

    return run


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_timed_steps_share_one_warm_child_and_commit_and_log_like_any_other(run):
    lines = []
    sink = logger.add(lambda line: lines.append((line.record["message"], line.record["extra"].get("step"))))
    odf = run("patient", "nothing", "refuse", "nothing")
    logger.remove(sink)

    first, _, last = odf.records()
    assert first.variables["pid"] == last.variables["pid"] != os.getpid()
    assert first.reference == "set in the child"
    assert [(error.code, error.type, error.details) for error in odf.errors()] == [("NO", "BUSINESS", {"why": "{1}"})]
    assert lines.count(("from the child {braces}", "Act")) == 3
    odf.close()
    assert is_gone(first.variables["pid"])


def test_a_task_runs_in_the_worker_wherever_it_has_no_timeout(run):
    assert run("untimed", "nothing").records()[0].variables["pid"] == os.getpid()


@pytest.mark.slow
@pytest.mark.parametrize("process", ["retried", "async"])
def test_blocked_code_is_stopped_at_its_timeout_and_the_retry_does_not_overlap_it(run, process):
    odf = run(process, "sleep")
    (_, stopped), (_, retried) = notes("began")
    [failed] = [event for event in odf.show(odf.records()[0].id).history if event.kind == "step.failed"]
    assert (is_gone(stopped), notes("late"), odf.records()[0].variables["pid"]) == (True, [], retried)
    assert failed.detail["code"] == "TIMEOUT"
    assert "after 1 s; its outcome is unknown" in failed.detail["message"]


def test_a_timeout_stops_code_that_holds_the_gil_and_what_it_started(run):
    assert [error.code for error in run("plain", "spin").errors()] == ["TIMEOUT"]
    eventually(lambda: is_gone(notes("grandchild")[0]))


def test_a_child_that_dies_fails_its_record_and_no_other(run):
    odf = run("patient", "crash", "nothing")
    assert [record.state for record in odf.records()] == ["failed", "completed"]
    assert "exit code 9" in odf.errors()[0].message


def test_a_timeout_of_a_step_that_is_not_repeatable_is_in_doubt(run):
    assert [error.code for error in run("once", "sleep").errors()] == ["IN_DOUBT"]
    assert len(notes("began")) == 1


def test_an_undo_has_its_steps_timeout(run):
    odf = run("undo", "refuse")
    assert [event.detail["code"] for event in reversed(odf.events()) if event.kind == "step.failed"][:2] == [
        "NO",
        "TIMEOUT",
    ]


def test_the_child_dies_with_its_worker_even_while_it_holds_the_gil(start, workers):
    start(FOLDER, clock=None).submit("patient", [{"does": "spin"}])
    worker = workers.serve(FOLDER)
    [grandchild] = wait_for("grandchild")
    worker.kill()
    eventually(lambda: is_gone(notes("began")[0][1]) and is_gone(grandchild))


@pytest.mark.slow
def test_timed_and_plain_steps_share_one_resource_which_is_rebuilt_after_a_timeout(run):
    odf = run("browser", {}, {})
    assert notes("browser") == ["opened"]
    odf.submit("browser", [{"sleep": 1.5}, {}])
    odf.run_until_idle()
    odf.submit("browser", [{}])
    odf.run_until_idle()
    odf.close()
    assert notes("browser") == ["opened", "opened", "closed"]


def test_a_bound_class_reaches_the_child_and_a_live_object_is_refused(run, start):
    start(FOLDER)
    usecase = sys.modules["timed_usecase"]
    assert (
        run("patient", "nothing", bindings={usecase.Prices: usecase.OtherPrices}).records()[0].variables["price"]
        == "other"
    )
    with pytest.raises(UsageError, match=r"task Act: .* binding of Prices: it is a live object"):
        start(FOLDER, clock=None, bindings={usecase.Prices: usecase.OtherPrices()})


def test_on_a_virtual_clock_timed_steps_run_here_with_the_tests_fakes(start, workers):
    start(FOLDER)
    usecase = sys.modules["timed_usecase"]
    odf = start(FOLDER, bindings={usecase.Prices: usecase.OtherPrices()})
    odf.submit("plain", [{"does": "nothing"}])
    odf.run_until_idle()
    assert odf.records()[0].variables == {"does": "nothing", "price": "other", "pid": os.getpid()}


def test_a_timed_task_that_no_child_could_import_is_refused(start):
    class Local(BotTask):
        timeout = 5

        def run(self):
            pass

    with pytest.raises(UsageError, match="task Local"):
        start(Process("p", [Local]), clock=None)


def test_a_script_can_define_timed_tasks(tmp_path):
    (tmp_path / "bot.py").write_text(
        "from odf.app import Odf\nfrom odf.core import BotTask, Process\n"
        "class Timed(BotTask):\n    timeout = 60\n    def run(self): return {'ran': True}\n"
        "if __name__ == '__main__':\n    with Odf.of(Process('p', [Timed])) as odf:\n"
        "        odf.submit('p', [{}])\n        odf.run_until_idle()\n"
        "        assert odf.records()[0].variables['ran']\n"
    )
    assert subprocess.run([sys.executable, "bot.py"], cwd=tmp_path, check=False).returncode == 0
