"""No person gives two answers that `not_by` keeps apart, and the record says truly who gave each."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import pytest
from bots import join, places, rows, split, task
from pydantic import BaseModel, model_validator

from odf.app import InvalidAnswer
from odf.core import Call, ManualTask, MultipleResults, Parallel, Process, SingleResult, UsageError, WaitFor, While

FIRST, SECOND = ManualTask("First"), ManualTask("Second", not_by=["First"])
WHO = "_sys_answered_by"


def begun(start, *steps, given=({},), others=()):
    odf = start(Process("p", steps), *others, errorHandlingModule="persisting")
    odf.submit("p", list(given))
    odf.run_until_idle()
    return odf


def answer(odf, name, by, given=None, place=0):
    odf.complete([one for one in odf.tasks() if one.name == name][place].id, given, by=by)
    odf.run_until_idle()


def refused(odf, name, by, place=0):
    with pytest.raises(UsageError, match="someone else must answer"):
        answer(odf, name, by, place=place)


@pytest.mark.parametrize("in_row", [FIRST, SECOND])
def test_a_row_that_was_recovered_is_still_its_parents_business(start, in_row):
    odf = begun(start, split(rows(1), independent=True), in_row, join([]), SECOND if in_row is FIRST else FIRST)
    row = odf.tasks()[0].record
    odf.abort(row)
    odf.run_until_idle()
    odf.recover(row)
    odf.run_until_idle()
    answer(odf, "First", "ann")
    refused(odf, "Second", "ann")


def test_an_approver_may_answer_each_turn_of_a_step_that_was_renamed_since(start):
    def loop(second):
        return While(lambda data: True, [FIRST, second])

    odf = begun(start, loop(SECOND))
    for name, by in [("First", "ann"), ("Second", "bob"), ("First", "ann")]:
        answer(odf, name, by)
    odf.close()
    odf = start(Process("p", [loop(ManualTask("Check", not_by=["First"]))]))
    refused(odf, "Second", "ann")
    answer(odf, "Second", "bob")


@pytest.mark.parametrize("again", ["Ann Müller", "ANN MÜLLER", " ann mu\u0308ller"])
def test_the_first_approver_is_refused_however_the_name_is_written(start, again):
    odf = begun(start, FIRST, SECOND)
    answer(odf, "First", "Ann Müller")
    [second] = odf.tasks()
    refused(odf, "Second", again)
    for take in (lambda: odf.claim(second.id, by=again), lambda: odf.assign(second.id, user=again)):
        with pytest.raises(UsageError, match="answered 'First'"):
            take()
    assert [odf.count_tasks(user=name, answerable=True) for name in (again, "Ann")] == [0, 1]
    answer(odf, "Second", "bob")
    assert odf.records()[0].variables == {WHO: {"First": "Ann Müller", "Second": "bob"}}


def test_a_program_that_names_nobody_is_one_person(start):
    odf = begun(start, FIRST, SECOND)
    answer(odf, "First", None)
    refused(odf, "Second", None)


@pytest.mark.parametrize(("one", "other"), [("First", "Second"), ("Second", "First")])
def test_in_parallel_branches_either_may_come_first(start, one, other):
    odf = begun(start, Parallel([FIRST], [SECOND]))
    for open_task in odf.tasks():
        odf.claim(open_task.id, by="ann")
    answer(odf, one, "ann")
    assert [(left.assignee, left.barred) for left in odf.tasks()] == [(None, ["ann"])]
    refused(odf, other, "ann")
    answer(odf, other, "bob")
    assert odf.records()[0].variables == {WHO: {one: "ann", other: "bob"}}


@pytest.mark.parametrize("apart", [False, True], ids=["branches", "independent children"])
def test_of_two_answers_at_one_moment_only_one_is_taken(start, apart):
    together = Barrier(2, timeout=60)

    class Meet(BaseModel):
        @model_validator(mode="after")
        def wait(self):
            together.wait()  # so both have passed every check outside their commits
            return self

    first, second = ManualTask("First", Meet), ManualTask("Second", Meet, not_by=["First"])
    below = Process("below", [split([{}], independent=True), second, join([])])
    odf = begun(start, Parallel([first], [Call("below") if apart else second]), given=[{}] * 8, others=[below])
    firsts, seconds = ([one.id for one in odf.tasks() if one.name == name] for name in ("First", "Second"))
    owner = {record.id: record.transaction for record in odf.records()}
    parents = {one.uuid: one.parent_uuid or one.uuid for one in odf.transactions()}

    def attempt(id):
        with suppress(UsageError):
            odf.complete(id, by="ann")

    pairs = (sorted(ids, key=lambda id: parents[owner[odf.task(id).record]]) for ids in (firsts, seconds))
    with ThreadPoolExecutor(2) as pool:
        for pair in zip(*pairs, strict=True):
            list(pool.map(attempt, pair))
            assert sorted(odf.task(id).state for id in pair) == ["completed", "open"]


@pytest.mark.parametrize("independent", [False, True])
def test_it_holds_from_a_parent_to_its_children_and_back_but_not_between_children(start, independent):
    final = ManualTask("Final", not_by=["Second"])
    line = ManualTask("Line", not_by=["Second"])
    odf = begun(start, FIRST, split(rows(1, 2), independent=independent), SECOND, line, join([]), final)
    answer(odf, "First", "ann")
    refused(odf, "Second", "ann", place=1)
    answer(odf, "Second", "bob")
    answer(odf, "Second", "cy")
    refused(odf, "Line", "bob")
    answer(odf, "Line", "cy")
    answer(odf, "Line", "bob")
    refused(odf, "Final", "bob")
    refused(odf, "Final", "cy")
    answer(odf, "Final", "ann")
    assert odf.records()[1].variables[WHO] == {"First": "ann", "Second": "bob", "Line": "cy"}


def test_rows_of_one_record_share_the_answers_before_them_and_no_later_one(start):
    fan = task("Fan", lambda bot: MultipleResults(rows(1, 2)))
    odf = begun(start, ManualTask("Entry"), fan, FIRST, ManualTask("Second", not_by=["First", "Entry"]))
    answer(odf, "Entry", "cy")
    answer(odf, "First", "ann")
    answer(odf, "First", "bob")
    assert [one.barred for one in odf.tasks()] == [["ann", "cy"], ["bob", "cy"]]
    answer(odf, "Second", "bob")
    answer(odf, "Second", "ann")
    assert set(places(odf)) == {("completed", None)}


def test_every_turn_of_a_loop_counts(start):
    odf = begun(start, While(lambda one: not one.get("done"), [FIRST]), SECOND)
    answer(odf, "First", "ann")
    answer(odf, "First", "bob", {"done": True})
    refused(odf, "Second", "ann")
    refused(odf, "Second", "bob")


def test_it_holds_across_a_call(start):
    odf = begun(start, Call("q"), SECOND, others=[Process("q", [FIRST])])
    answer(odf, "First", "ann")
    refused(odf, "Second", "ann")
    assert odf.records("p")[0].variables == {WHO: {"First": "ann"}}


class Approval(BaseModel):
    approved: bool = False


@pytest.mark.parametrize("form", [None, Approval])
@pytest.mark.parametrize("mapping", [None, {}, {"First": "Check"}], ids=["stays", "migrated", "mapped"])
@pytest.mark.parametrize("is_open", [False, True])
def test_it_outlives_a_rename(start, form, mapping, is_open):
    odf = begun(start, ManualTask("First", form), WaitFor("go"), SECOND)
    answer(odf, "First", "ann")
    if is_open:
        odf.send_message("go")
    odf = start(Process("p", [ManualTask("Check", form), WaitFor("go"), ManualTask("Second", not_by=["Check"])]))
    if mapping is not None:
        assert odf.migrate("p", mapping=mapping).count == 1
    if not is_open:
        odf.send_message("go")
    refused(odf, "Second", "ann")
    answer(odf, "Second", "bob")


@pytest.mark.parametrize("had_rule", [False, True])
def test_an_open_task_keeps_a_rule_that_is_removed_and_takes_one_that_is_added(start, had_rule):
    steps = [ManualTask("Second"), SECOND]
    answer(begun(start, FIRST, steps[had_rule]), "First", "ann")
    refused(start(Process("p", [FIRST, steps[not had_rule]])), "Second", "ann")


def test_a_rerun_knows_the_first_approver_even_after_a_purge(start, clock):
    odf = begun(start, FIRST, SECOND)
    answer(odf, "First", "ann")
    answer(odf, "Second", "bob")
    odf.rerun(odf.records()[0].id, step="Second")
    refused(odf, "Second", "ann")
    clock.advance(3 * 86_400)
    assert odf.purge("1d").transactions == 0  # the first stays as long as its rerun
    refused(odf, "Second", "ann")


def test_an_assignee_who_gave_the_first_answer_does_not_get_the_second_task(start):
    odf = begun(start, FIRST, ManualTask("Second", not_by=["First"], assignee="Ann", teams=["Finance"]))
    answer(odf, "First", "ann")
    assert [(one.assignee, one.teams) for one in odf.tasks()] == [(None, ["Finance"])]


def test_one_answer_to_many_is_checked_for_each_and_its_preview_is_true(start):
    odf = begun(start, FIRST, ManualTask("Second", Approval, not_by=["First"]), given=rows(*range(5)))
    ids = [one.id for one in odf.tasks()]
    assert odf.complete_all(ids[:2], by="ann").count == 2
    with pytest.raises(UsageError, match="tasks of one step"):
        odf.complete_all(odf.tasks(), by="bob")
    odf.complete_all(ids[2:], by="bob")
    seconds = odf.tasks()
    odf.claim(seconds[4].id, by="cy")
    preview = odf.complete_all(seconds, {"approved": True}, by="ann", dry_run=True)
    assert odf.count_tasks() == 5
    assert preview == odf.complete_all(seconds, {"approved": True}, by="ann")
    assert (preview.count, set(preview.refused)) == (2, {seconds[place].id for place in (0, 1, 4)})


def test_two_tasks_of_one_record_in_one_bulk_answer_take_two_people(start):
    sign = ManualTask("Sign", not_by=["Sign"])
    odf = begun(start, Parallel([sign], [sign]))
    assert (odf.complete_all(odf.tasks(), by="ann").count, odf.complete_all(odf.tasks(), by="bob").count) == (1, 1)


def test_nothing_but_an_answer_says_who_answered(start):
    forged, seen = {WHO: {"First": "the boss"}}, []

    def look(name, output=None):
        return task(name, lambda bot: seen.append(bot.data.get(WHO)) or output)

    broken = task("Broken", lambda bot: bot.data["fixed"] and None)
    odf = begun(
        start, look("Submitted"), FIRST, look("Returns", forged), look("Replaces", SingleResult(forged)),
        Parallel([WaitFor("go"), look("Told")], [task("Idle")]), broken, look("Corrected", MultipleResults([forged])),
        look("Row"), split([forged]), look("Child"), join([]), given=[forged],
    )  # fmt: skip
    with pytest.raises(InvalidAnswer, match="only odf"):
        answer(odf, "First", "ann", forged)
    answer(odf, "First", "ann")
    odf.send_message("go", forged)
    odf.run_until_idle()
    odf.retry(all=True, set=forged | {"fixed": True})
    odf.run_until_idle()
    assert seen == [None] + [{"First": "ann"}] * 6


@pytest.mark.parametrize("seed", range(6))
def test_at_random_nobody_gives_both_and_lists_hold_just_what_is_taken(start, seed):
    chance, people = random.Random(seed), ["ann", "bob", "cy", "di", "ed"]
    names = ["A", "B", "C", "D"]
    rules = {name: chance.sample(names, chance.randint(0, 2)) for name in names}
    a, b, c, d = (ManualTask(name, not_by=rules[name]) for name in chance.sample(names, 4))
    shapes = [[a, Parallel([b], [c]), d], [Parallel([a, b], [c, d])], [a, split([{}]), b, c, join([]), d]]
    odf, did = begun(start, *shapes[seed % 3]), {}
    while tasks := odf.tasks():
        one, who = chance.choice(tasks), chance.choice(people)
        clash = any(by == who and (name in rules[one.name] or one.name in rules[name]) for name, by in did.items())
        assert (one in odf.tasks(user=who, answerable=True)) != clash
        assert odf.complete_all([one], by=who).count != clash
        did |= {} if clash else {one.name: who}
        odf.run_until_idle()
    assert len(did) == 4
