import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from shop import Customer

from odf.cli import main
from odf.core import BotTask, ManualTask, Process, TaskInput, UsageError, When
from odf.engine import Engine
from odf.transaction import CurrentTransaction, Files, InputMonitorTask, JoinTask, Repository, SplitTask

HOUR, DAY = 3600, 86_400


class Work(BotTask):
    def __init__(self, record: TaskInput, files: Files, transaction: CurrentTransaction):
        self.record, self.files, self.transaction = record, files, transaction

    def run(self):
        self.files.attach("note.txt", "seen")
        if self.record.get("do") == "fail":
            raise ValueError("no")
        if self.record.get("do") == "strand":
            self.transaction.get().status = "NOBODY_WATCHES"

    def compensate(self, result):
        pass


class Split(SplitTask):
    independent = True

    def __init__(self, record: TaskInput):
        self.record = record

    def split(self):
        return [{"do": what} for what in self.record["children"]]


class Join(JoinTask):
    def join(self, children):
        pass


STEPS = [Work, When(lambda record: record.get("do") == "ask", [ManualTask("ask")])]
PROCESSES = (Process("one", STEPS), Process("many", [Split, *STEPS, Join]))


@pytest.fixture
def odf(start):
    return start(*PROCESSES, errorHandlingModule="persisting")


def rows_in(odf, table):
    with odf.get(Engine).database.read() as link:
        return link.value(f"SELECT count(*) FROM {{{table}}}")


def assert_counts_are_right(odf):
    status = odf.status()
    assert status.transactions == Counter(transaction.status for transaction in odf.transactions())
    for name, process in status.processes.items():
        assert +Counter(process.records) == Counter(record.state for record in odf.records(name))


def test_only_work_that_finished_long_enough_ago_is_deleted(odf, clock):
    _, failed, asked, stranded, late = odf.submit(
        "one", [{"do": what} for what in ("", "fail", "ask", "strand", "fail")]
    )
    odf.run_until_idle()
    clock.advance(20 * DAY)
    odf.abort(late)
    odf.run_until_idle()
    [ready] = odf.submit("one", [{}])
    clock.advance(20 * DAY)
    assert odf.purge("30d", dry_run=True).transactions == 1
    assert len(odf.records()) == 6
    assert odf.purge("30d", by="ann").transactions == 1
    assert [record.id for record in odf.records()] == [failed, asked, stranded, late, ready]
    assert (odf.events(audit=True)[0].kind, odf.events(audit=True)[0].by) == ("operator.purge", "ann")
    assert_counts_are_right(odf)


def test_a_family_stays_whole_while_one_child_is_open(odf, clock):
    [parent] = odf.submit("many", [{"children": ["", "fail"]}])
    odf.run_until_idle()
    assert odf.show(parent).record.state == "completed"
    assert odf.purge(0).transactions == 0
    clock.advance(2 * DAY)
    odf.skip(all=True)
    odf.run_until_idle()
    assert odf.purge("1d").transactions == 0
    assert odf.purge(0).transactions == 3


def test_nothing_of_a_purged_family_is_left_but_who_did_what(odf, clock):
    odf.submit("many", [{"children": ["", "fail", "ask"]}])
    odf.run_until_idle()
    odf.complete(odf.tasks()[0].id)
    odf.abort(all=True)
    odf.run_until_idle()
    clock.advance(2 * DAY)
    odf.purge("1d")
    assert not any(rows_in(odf, table) for table in ("txn", "record", "token", "error", "manual", "file", "effect"))
    assert rows_in(odf, "history") == len(trail := odf.events(audit=True))
    assert [event.kind.removeprefix("operator.") for event in trail] == ["purge", "abort", "complete", "submit"]
    assert_counts_are_right(odf)


def test_no_input_is_taken_again(start):
    class Watch(InputMonitorTask):
        def poll(self):
            return ["a"]

    odf = start(*PROCESSES, Process("watched", [Watch]))
    odf.submit("one", [{"id": "007"}], key="id")
    odf.run_until_idle()
    assert odf.purge(0).transactions == 2
    assert odf.submit("one", [{"id": "007"}], key="id").duplicates == ["007"]
    odf.run_until_idle()
    assert odf.records() == []


def test_a_schedule_goes_on_after_its_runs_are_purged(start):
    odf = start(Process("job", [Work], schedule=HOUR))
    odf.run_until_idle(2 * HOUR)
    assert odf.purge(0).transactions == 2
    odf.run_until_idle(HOUR)
    assert [record.reference for record in odf.records()] == ["2030-01-01T03:00:00+00:00"]


def test_any_mix_loses_nothing_open_over_many_batches(odf, monkeypatch):
    monkeypatch.setattr("odf.retention.purge.BATCH", 7)
    chance, kinds = random.Random(5), ["", "", "", "", "fail", "ask"]
    families = [chance.choices(kinds, k=chance.randint(0, 9)) for _ in range(40)]
    for children in families:
        odf.submit("many", [{"children": children}])
    odf.run_until_idle()
    errors, tasks, total = odf.errors(), odf.tasks(), len(odf.transactions())
    finished = sum(1 + len(children) for children in families if not any(children))
    assert odf.purge(0, dry_run=True).transactions == odf.purge(0).transactions == finished > 7
    assert (odf.errors(), odf.tasks(), len(odf.transactions())) == (errors, tasks, total - finished)
    assert_counts_are_right(odf)


def test_two_purges_beside_a_worker_delete_each_transaction_once(start, odf):
    def purge_all(purger):
        count = 0
        while not work.done():
            count += purger.purge(0).transactions
        return count + purger.purge(0).transactions

    odf.submit("many", [{"children": ["", ""]}] * 60 + [{"children": ["ask"]}])
    purgers = [start(*PROCESSES), start(*PROCESSES)]
    with ThreadPoolExecutor(3) as pool:
        work = pool.submit(odf.run_until_idle)
        assert sum(pool.map(purge_all, purgers)) == 180
    work.result()
    assert odf.status().transactions == {"IN_PROGRESS": 2}
    assert_counts_are_right(odf)


def test_work_is_kept_for_ever_by_default(odf):
    odf.submit("one", [{}])
    odf.run_until_idle(1000 * DAY)
    assert len(odf.records()) == 1


def test_retention_purges_by_itself_until_it_is_turned_off(start, monkeypatch):
    monkeypatch.setattr("odf.retention.purge.BATCH", 7)
    odf = start(*PROCESSES, retention="1d")
    odf.submit("one", [{}] * 20 + [{"do": "ask"}])
    odf.run_until_idle(23 * HOUR)
    assert len(odf.records()) == 21
    odf.run_until_idle(2 * HOUR)
    assert [record.state for record in odf.records()] == ["waiting"]
    odf = start(*PROCESSES)
    odf.complete(odf.tasks()[0].id)
    odf.run_until_idle(10 * DAY)
    assert [record.state for record in odf.records()] == ["completed"]


@pytest.mark.parametrize("age", ["30", "6m", "6ms", "-1d", "1.5d", "", "soon", "1 month"])
def test_an_age_that_could_be_misread_is_refused(start, odf, age):
    with pytest.raises(UsageError, match="is not an age"):
        odf.purge(age)
    if age:
        with pytest.raises(UsageError, match=r"retention.*is not an age"):
            start(*PROCESSES, retention=age)


@pytest.mark.parametrize(("age", "days"), [("48h", 2), ("2 days", 2), ("1W", 7), ("1y", 366), (DAY, 1)])
def test_an_age_is_read_as_typed(odf, clock, age, days):
    assert (clock.now() - odf.purge(age).before).total_seconds() == days * DAY


def test_the_commands_trigger_a_run_and_purge_it(tmp_path, database):
    (tmp_path / "usecase.properties").write_text("code=shop\n")
    (tmp_path / "__init__.py").write_text(
        "from odf.core import BotTask, Process, hookimpl\n"
        "class Work(BotTask):\n    def run(self): pass\n"
        "@hookimpl\ndef odf_processes(): return [Process('job', [Work], schedule='0 0 29 2 *')]\n"
    )

    def odf(*arguments):
        defines = [f"-D{key}={value}" for key, value in database.items()]
        result = CliRunner().invoke(main, ["-u", str(tmp_path), *defines, *arguments])
        assert result.exit_code == 0, result.output
        return result.stdout

    run = json.loads(odf("trigger", "job", "--json"))["record"]
    assert run[:8] in odf("schedules")
    odf("run")
    assert odf("purge", "--older-than", "1d").startswith("Deleted 0 transactions")
    assert odf("purge", "--older-than", "0s", "--dry-run").startswith("Would delete 1 transaction ")
    assert json.loads(odf("purge", "--older-than", "0s", "--json"))["transactions"] == 1


@pytest.mark.parametrize(("entities", "left"), [(False, ["new", "old"]), (True, ["new"])])
@pytest.mark.parametrize("by_setting", [False, True])
def test_entities_are_deleted_only_on_request(start, entities, left, by_setting):
    class Keep(BotTask):
        def __init__(self, record: TaskInput, customers: Repository[Customer]):
            self.record, self.customers = record, customers

        def run(self):
            self.customers.create(Customer(name=self.record["name"]))

    settings = {"retention": "1d", "retentionEntities": entities} if by_setting else {}
    odf = start(Process("p", [Keep, *STEPS]), **settings)
    odf.submit("p", [{"name": "old"}, {"name": "new", "do": "ask"}])
    odf.run_until_idle(2 * DAY)
    if not by_setting:
        odf.purge(0, entities=entities)
    assert len(odf.records()) == 1
    assert sorted(customer.name for customer in odf.repository(Customer).find()) == left
