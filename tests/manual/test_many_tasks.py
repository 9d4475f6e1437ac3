"""Long inboxes, and records with many manual tasks."""

import random

import pytest
from bots import join, split

from odf.app import NotFound
from odf.core import ManualTask, Parallel, Process, UsageError, While


@pytest.mark.parametrize("seed", range(3))
def test_a_page_behind_any_task_is_that_part_of_the_whole_inbox(start, seed):
    chance = random.Random(seed)
    manual = ManualTask("Approve", priority=lambda row: row["priority"], due=lambda row: row["due"])
    odf = start(Process("dated", [manual]), Process("undated", [ManualTask("Approve")]))
    odf.submit(
        "dated", [{"priority": chance.choice(["LOW", "NORMAL"]), "due": chance.choice([9, 99])} for _ in range(20)]
    )
    odf.submit("undated", [{}] * 5)
    odf.run_until_idle()
    whole = odf.tasks()
    assert len(whole) == 25
    for place, task in enumerate(whole, 1):
        limit, offset = chance.choice([None, 0, 1, 7]), chance.randrange(3)
        assert odf.tasks(after=task.id, limit=limit, offset=offset) == whole[place + offset :][:limit]


def test_many_ids_are_found_at_once_whether_whole_or_cut_short(start):
    odf = start(Process("p", [ManualTask("Approve")]))
    [record, *_] = odf.submit("p", [{}] * 3)
    first, second, third = odf.tasks()
    with pytest.raises(NotFound):
        odf.complete_all([first.id, record])
    assert odf.complete_all([first, second.id[:8], first.id]).count == 2
    found = odf.tasks_by_id([first.id, third.id, second.id[:8], record, "", "no id at all"])
    assert {id: task.state for id, task in found.items()} == {first.id: "completed", third.id: "open"}


def test_four_eyes_know_each_person_among_many_like_answers(start):
    people = ["ann", "bob", "ann", "ann", "cy", "bob", "ann"]
    turns = While(lambda record: record["left"], [ManualTask("First")])
    odf = start(Process("p", [turns, ManualTask("Second", not_by=["First"])]))
    odf.submit("p", [{"left": 1}])
    for place, person in enumerate(people, 1):
        odf.run_until_idle()
        odf.complete(odf.tasks()[0].id, {"left": len(people) - place}, by=person)
    odf.run_until_idle()
    [second] = odf.tasks()
    assert second.barred == ["ann", "bob", "cy"]
    for person in people:
        with pytest.raises(UsageError, match="someone else must answer"):
            odf.complete(second.id, by=person)


def test_a_bulk_answer_bars_its_person_from_each_records_other_open_task(start):
    odf = start(Process("p", [Parallel([ManualTask("First")], [ManualTask("Second", not_by=["First"])])]))
    odf.submit("p", [{}] * 3)
    odf.run_until_idle()
    assert odf.complete_all(odf.tasks(step="First")[:2], by="ann").count == 2
    assert [task.barred for task in odf.tasks(step="Second")] == [["ann"], ["ann"], []]
    answered = odf.complete_all(odf.tasks(step="Second"), by="ann")
    assert (answered.count, len(answered.refused)) == (1, 2)


@pytest.mark.parametrize("independent", [False, True])
def test_a_bulk_answer_to_rows_knows_who_answered_their_parent(start, independent):
    first, second = ManualTask("First"), ManualTask("Second", not_by=["First"])
    odf = start(Process("p", [first, split([{}] * 3, independent=independent), second, join([])]))
    odf.submit("p", [{}] * 2)
    for task, person in zip(odf.tasks(), ["ann", "bob"], strict=True):
        odf.complete(task.id, by=person)
    odf.run_until_idle()
    assert odf.complete_all(odf.tasks(), by="ann").count == 3
    assert [task.barred for task in odf.tasks()] == [["ann"]] * 3
