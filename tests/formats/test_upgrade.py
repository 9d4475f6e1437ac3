"""The upgrade itself, and what the laws of effects make of work that began without them."""

import json
import time

import old_release
import pytest
from upgrading import World

from odf.core import UsageError
from odf.store import format1


def statuses(world, reference):
    return sorted(txn.status for txn in world.odf.transactions() if txn.reference == reference)


def test_an_abort_that_waited_for_a_running_step_finishes(upgraded):
    world = upgraded("aborting")
    world.work()
    assert [(line["what"], line["how"]) for line in world.lines[world.before :]] == [("Book", "undone")]
    assert (statuses(world, "aborting-1"), world.odf.errors()) == (["ABORTED"], [])


def test_an_abort_of_one_child_finishes_and_its_family_goes_on(upgraded):
    world = upgraded("draining")
    world.work()
    assert statuses(world, "draining-1") == ["ABORTED", "COMPLETED", "COMPLETED"]
    assert sum(len(world.keys("draining-1", what, "undone")) for what in ("Pay1", "Pay2")) == 1
    assert len(world.keys("draining-1", "Join of 2")) == 1


def test_unknown_outcomes_become_doubts_that_nothing_answers_by_the_way(upgraded):
    world = upgraded("stopped")
    errors = {error.process: error for error in world.odf.errors()}
    assert {name: error.in_doubt for name, error in errors.items()} == {"doubt": True, "unknown": True, "failed": False}
    world.odf.resume()
    world.work()
    assert [error.process for error in world.odf.errors()] == ["doubt"]
    assert (len(world.find("unknown-1", "Mute1")), len(world.keys("unknown-1", "Mute1"))) == (2, 1)
    with pytest.raises(UsageError, match="odf settle"):
        world.odf.retry(all=True)
    world.odf.settle(errors["doubt"].id, happened=True)
    world.work()
    assert (len(world.find("doubt-1", "OnceSlow1")), statuses(world, "doubt-1")) == (1, ["COMPLETED"])


def root_of(world, reference):
    return next(txn.uuid for txn in world.odf.transactions() if txn.reference == reference and not txn.parent_uuid)


def recover(world, reference):
    world.odf.recover(root_of(world, reference))
    world.work()


def test_recovery_gives_an_undone_step_a_new_key_and_a_done_one_its_old(upgraded):
    world = upgraded("given_up")
    recover(world, "recovered-1")
    assert statuses(world, "recovered-1") == ["ABORTED", "COMPLETED"]
    assert (len(world.find("recovered-1", "A")), len(world.keys("recovered-1", "A"))) == (2, 1)
    assert len(world.keys("recovered-1", "OncePay")) == 2


def test_recovery_runs_the_undone_steps_of_split_children_again(upgraded):
    world = upgraded("given_up")
    assert statuses(world, "recovered_rows-1") == ["ABORTED"] + ["COMPLETED"] * 2  # they had passed their join
    recover(world, "recovered_rows-1")
    assert statuses(world, "recovered_rows-1") == ["ABORTED"] + ["COMPLETED"] * 5
    assert [len(world.keys("recovered_rows-1", what)) for what in ("OncePay1", "OncePay2")] == [2, 2]


def test_recovery_asks_about_a_step_that_was_aborted_in_doubt(upgraded):
    world = upgraded("given_up")
    recover(world, "recovered_doubt-1")
    assert [error.in_doubt for error in world.odf.errors() if error.process == "recovered_doubt"] == [True]
    assert len(world.find("recovered_doubt-1", "OnceSlow1")) == 1


def test_an_independent_child_that_had_finished_is_final(upgraded):
    world = upgraded("batch")
    assert statuses(world, "batch-1") == ["COMPLETED", "IN_PROGRESS", "IN_PROGRESS"]
    world.odf.abort(root_of(world, "batch-1"))
    world.work()
    assert world.odf.count_transactions() == {"COMPLETED": 1, "ABORTED": 2}
    assert [line["what"] for line in world.lines if line["how"] == "undone"] == ["Pay2"]


def shape(world):
    """Every column and index of the use case's tables."""
    database = world.odf._engine.database
    prefix = f"odf_{world.code}_"
    if database.name == "sqlite":
        queries = ["SELECT name, sql FROM sqlite_master"]
    else:
        queries = [
            "SELECT table_name, column_name, ordinal_position, data_type, is_nullable, column_default, collation_name"
            " FROM information_schema.columns",
            "SELECT tablename, indexdef FROM pg_indexes",
        ]
    with database.read() as link:
        rows = [row for sql in queries for row in link.all(sql) if row[0].startswith(prefix)]
    return sorted(str(row).replace(prefix, "") for row in rows)


def test_a_migrated_schema_equals_a_fresh_one(written, upgraded):
    fresh = World(code="fresh", **written.own).open()
    with fresh.odf:
        assert len(shape(fresh)) > 40
        assert shape(upgraded("schema")) == shape(fresh)


@pytest.mark.slow
def test_a_migration_that_fails_leaves_the_database_to_the_earlier_release(written, monkeypatch):
    def fail(link):
        convert(link)
        raise OSError("the disk is full")

    convert = format1.convert
    monkeypatch.setattr(format1, "convert", fail)
    with pytest.raises(OSError, match="disk is full"):
        written.world("interrupted").open()
    old_release.wait(old_release.launch(written.release, [("finish", written.own | {"code": "interrupted"})]))
    outcome = json.loads((written.world("interrupted").folder / "outcome").read_text())
    assert outcome["batch-1"]["Join of 2 done"] == 1


@pytest.mark.slow
def test_the_upgrade_is_refused_while_a_worker_of_the_earlier_release_runs(written):
    terms = written.own | {"code": "serving"}
    worker, world = old_release.launch(written.release, [("serving", terms)]), World(**terms)
    try:
        while "B" not in world.file.read_text() and worker.poll() is None:
            time.sleep(0.02)
        with pytest.raises(UsageError, match=r"workers of an earlier release are using it: process \d+"):
            world.open()
    finally:
        (world.folder / "stop").touch()
        old_release.wait(worker)
    with world.open().odf as odf:
        world.work()
        assert odf.count_transactions() == {"COMPLETED": 1}
