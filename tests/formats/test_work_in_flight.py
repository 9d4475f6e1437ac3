"""Work that format 1's release began ends as it would have, had that release gone on."""

from collections import defaultdict

import pytest
import upgrading
from upgrading import MOMENTS

# Nothing in these makes a new token or seed on its way, so every key is known before the upgrade.
ONE_SEED = "straight retried failed timeout unknown doubt fallback escalated manual back ordered script monitor"


def finish(written, code):
    world = written.world(code)
    upgrading.finish(world)
    world.result, world.errors = world.outcome(), world.odf.errors()
    world.live = [record for record in world.odf.records(limit=None) if not record.ended]
    world.counts = world.odf.count_transactions()
    world.odf.close()
    return world


def of(process, outcome):
    return {name: counts for name, counts in outcome.items() if str(name).rpartition("-")[0] == process}


@pytest.fixture(scope="module")
def parked(written):
    return finish(written, "parked")


@pytest.mark.parametrize("process", [*MOMENTS, "monitor"])
def test_a_process_ends_the_same_from_each_of_its_moments(written, parked, process):
    expected = of(process, written.unchanged("parked")[1])
    assert len(expected) > 2
    assert of(process, parked.result) == expected


def test_nothing_is_left_and_the_counts_are_right(parked):
    assert (parked.live, parked.errors) == ([], [])
    statuses = ("COMPLETED", "ABORTED")
    assert parked.counts == {name: sum(one.get(name, 0) for one in parked.result.values()) for name in statuses}


@pytest.mark.parametrize("process", ONE_SEED.split())
def test_steps_get_the_keys_that_the_earlier_release_gives_them(written, parked, process):
    def calls(lines):
        return {(line["reference"], line["what"], line["key"]) for line in lines if of(process, {line["reference"]: 0})}

    assert calls(parked.lines[parked.before :])
    assert calls(parked.lines) == calls(written.unchanged("parked")[0].lines)


def test_no_key_is_used_for_two_things(parked):
    uses = defaultdict(set)
    for line in (line for line in parked.lines if line["how"] in ("done", "undone")):
        uses[line["key"]].add((line["reference"], line["what"], line["how"]))
    assert len(uses) > 500
    assert [things for things in uses.values() if len(things) > 1] == []


def test_a_schedule_goes_on_without_a_run_lost_or_doubled(written, parked):
    def ticks(world):
        return [line["what"] for line in world.lines if line["how"] == "tick"]

    assert len(ticks(parked)) >= 2
    assert ticks(parked) == ticks(written.unchanged("parked")[0])


def test_an_ordering_key_keeps_its_order(parked):
    order = [line["reference"] for line in parked.lines if line["reference"].startswith("ordered")]
    assert order == ["ordered-1", "ordered-1", "ordered-2", "ordered-3", "ordered-4"]


def test_transactions_go_on_from_process_to_process_and_through_their_error_handler(written):
    world = finish(written, "staged")
    assert world.result == written.unchanged("staged")[1]
    assert (world.live, world.counts) == ([], {"ABORTED": 9})


def with_undos(calls):
    """After some kills the release pays twice with no undo between. The upgraded run must have that undo."""
    twice = [name for name in ("OncePay done", "OncePay1 done", "OncePay2 done") if calls.get(name) == 2]
    return {name.replace(" done", " undone"): 1 for name in twice} | calls


def test_work_ends_the_same_after_a_kill_at_a_random_moment(written, seed):
    world = finish(written, f"killed{seed}")
    assert 0 < world.before < len(world.lines)
    assert world.result == {name: with_undos(calls) for name, calls in written.unchanged(f"killed{seed}")[1].items()}
    assert (world.live, world.errors) == ([], [])
