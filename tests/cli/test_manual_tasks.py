"""`odf complete` for many, `assign`, `claim` and `release`."""


def test_a_task_is_claimed_released_and_handed_on(odf, monkeypatch):
    [record] = odf.submit("review", {})
    monkeypatch.setenv("LOGNAME", "ann")
    assert "now for ann" in odf("claim", record).stdout
    assert "(with ann)" in odf("tasks", "--assignee", "ANN").stdout
    monkeypatch.setenv("LOGNAME", "bob")
    assert "assigned to ann" in odf.refuses("complete", record, "verdict=YES")
    assert "say who" in odf.refuses("assign", record)
    assert "now for bob" in odf("assign", record, "--user", "bob", "--team", "Law").stdout
    assert "now for Law" in odf("release", record).stdout


def test_one_answer_goes_to_many_and_those_that_refuse_it_are_named(odf):
    ids = odf.submit("review", {"note": "a"}, {"note": "b"}, {"amount": "much"})
    assert (
        "Would answer 2 manual tasks" in odf("complete", "--step", "Approve", "verdict=NO", "--dry-run", exit=1).stdout
    )
    assert len(odf.json("tasks")) == 3
    assert "field 'amount'" in odf("complete", *ids, "verdict=NO", exit=1).stdout
    assert [odf.json("show", id)["record"]["variables"]["note"] for id in ids[:2]] == ["a", "b"]
    assert "say what to answer" in odf.refuses("complete")
