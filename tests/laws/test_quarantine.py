"""After a worker's death, its records run on at full speed, and the one that kills workers is found by halving."""

import pytest
from bots import rows
from laws.outside import DAY

from odf.engine import Shift


def serve(staged):
    """Start a new worker whenever the last has died, until all is done."""
    for _ in range(40):
        staged.run(60)
        if not staged.working:
            staged.start_worker(staged.odf, Shift())
    staged.run(DAY)


def test_the_records_of_a_dead_worker_run_again_all_at_once(staged, outside):
    odf = staged.begin(outside.task("Wait", staged.after(10)), rows=rows(*range(60)), concurrency=60)
    staged.replace_workers(odf)
    staged.run(12)
    assert [record.state for record in odf.records()] == ["completed"] * 60


@pytest.mark.parametrize("poison", [0, 37, 63])
def test_halving_finds_the_record_that_kills_workers_and_blames_no_other(staged, outside, poison):
    def wait(bot):
        staged.scheduler.sleep(2 if bot.data["n"] == poison else 3)
        if bot.data["n"] == poison:
            staged.kill(staged.scheduler.host)

    staged.odf = odf = staged.begin(outside.task("Wait", wait), rows=rows(*range(64)), concurrency=64)
    serve(staged)
    assert [record.variables["n"] for record in odf.records() if record.state != "completed"] == [poison]
    assert [error.code for error in odf.errors()] == ["WorkerLost"]
    assert len(staged.hosts) - 1 <= 1 + 6 + 3  # the first death, six halvings, and three alone
    assert len(outside.log) <= 64 * 4  # twice all, and then a half, a quarter and so on


def test_a_steps_limit_is_filled_again_after_its_holders_were_aborted(staged, outside):
    odf = staged.begin(outside.task("Wait", staged.after(10), concurrency=5), rows=rows(*range(20)), concurrency=20)
    odf.abort(*[record.id for record in odf.records(state="running")])
    staged.run(13)
    assert len(odf.records(state="running")) == 5
