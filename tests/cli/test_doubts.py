import pytest

BANK = """
class Pay(BotTask):
    repeatable = False

    def __init__(self, order: TaskInput):
        self.order = order

    def run(self):
        if not (HERE / "fixed").exists():
            raise OutcomeUnknown("NO_REPLY", "the bank hung up")
        note(f"paid {self.order['n']}")

    def compensate(self, result):
        note(f"refunded {result.get('receipt')}")
        if self.order.get("shaky"):
            raise OutcomeUnknown("NO_REPLY", "the bank hung up")


def note(line):
    with (HERE / "ledger").open("a") as file:
        print(line, file=file)


@hookimpl
def odf_processes():
    from odf.recovery import Escalate

    reviewed = Step(Pay, recovery=[Escalate()])
    steps = {"orders": [Check, Book], "pay": [Pay, Book], "checked": [Pay, Check], "reviewed": [reviewed]}
    return [Process(*one) for one in steps.items()]
"""


@pytest.fixture
def doubts(odf):
    """Leave payments in doubt, beside one ordinary error, and give the payments' ids."""
    odf.extend(BANK)

    def doubts(count=1, process="pay", **fields):
        ids = odf.submit(process, *({"n": n, **fields} for n in range(count)))
        odf.submit("orders", {"quantity": 0})
        odf("run", exit=3)
        (odf.folder / "fixed").touch()
        return ids

    return doubts


def ledger(odf):
    odf("run", exit=3)
    file = odf.folder / "ledger"
    return sorted(file.read_text().splitlines()) if file.exists() else []


@pytest.mark.slow
def test_a_doubt_is_shown_as_a_question_with_both_answers(odf, doubts):
    [record] = doubts()
    [error] = odf.json("errors", "--in-doubt")
    assert (error["record"], len(odf.json("errors"))) == (record, 2)
    for command in (["errors"], ["errors", "--in-doubt"], ["show", record]):
        shown = odf(*command).stdout
        assert "In doubt: Did Pay happen?" in shown
        assert f"It happened: odf settle {error['id'][:8]} --happened" in shown
        assert f"It did not happen: odf settle {error['id'][:8]} --not-happened" in shown
    assert "INVALID_DATA" not in odf("errors", "--in-doubt").stdout
    assert "odf settle ID --happened" in odf("errors", "--group", error["group"]).stdout
    for shown in (odf("status").stdout, odf("run", exit=3).stdout):
        assert "1 error in doubt, asking whether a step happened" in shown


def test_each_answer_lets_work_go_on_and_only_one_pays(odf, doubts):
    first, second = doubts(2)
    assert "Settled as happened: 1 record." in odf("settle", first, "--happened", "receipt=R-1", "fee=2").stdout
    assert odf.json("settle", second, "--not-happened") == {"count": 1}
    assert ledger(odf) == ["paid 1"]
    assert odf.json("show", first)["record"]["variables"] == {"n": 0, "receipt": "R-1", "fee": 2, "booked": True}
    assert "it did not happen by" in odf("show", second).stdout
    assert odf("errors", "--in-doubt").stdout == "No open errors in doubt.\n"


@pytest.mark.parametrize("by_group", [True, False])
def test_doubts_are_settled_in_bulk_and_other_errors_are_left(odf, doubts, by_group):
    doubts(3)
    which = ["--group", odf.json("errors", "--in-doubt")[0]["group"]] if by_group else ["--all"]
    assert odf.json("settle", *which, "--not-happened") == {"count": 3}
    assert ledger(odf) == ["paid 0", "paid 1", "paid 2"]
    assert [error["code"] for error in odf.json("errors")] == ["INVALID_DATA"]


def test_a_mistaken_settle_changes_nothing(odf, doubts):
    first, second = doubts(2)
    [plain] = odf.json("errors", "orders")
    for words, message in [
        ([first], "either --happened or --not-happened"),
        ([first, "--happened", "--not-happened"], "either --happened or --not-happened"),
        (["--happened"], "say what to settle"),
        ([first, "--not-happened", "a=1"], "only a step that happened has a result"),
        ([first, second, "--happened", "a=1"], "goes with one id"),
        (["--all", "--happened", "a=1"], "goes with one id"),
        ([first, plain["id"], "--happened"], "is not in doubt"),
        (["--group", plain["group"], "--happened"], "is not in doubt"),
    ]:
        assert message in odf.refuses("settle", *words)
    assert len(odf.json("errors")) == 3


@pytest.mark.parametrize("action", ["retry", "skip"])
def test_a_bulk_action_says_how_many_doubts_it_left(odf, doubts, action):
    doubts(2)
    said = odf(action, "--all").stdout
    assert "1 record.\nLeft 2 errors in doubt: a person must say whether the step happened." in said
    assert "Left 2 errors in doubt" in odf.refuses(action, "--all")
    assert odf.json("status")["errors_in_doubt"] == 2


@pytest.mark.parametrize(("action", "answer"), [("retry", "did not happen"), ("skip", "happened")])
def test_an_action_that_names_a_doubt_says_what_it_answered(odf, doubts, action, answer):
    assert f"That answered 1 doubt: the step {answer}." in odf(action, *doubts()).stdout


def test_an_abort_that_waits_for_a_doubt_is_not_called_finished(odf, doubts):
    [record] = doubts()
    said = odf("abort", record).stdout
    assert ("Aborted" in said, "Began to abort 1 record" in said, "Left 1 error in doubt" in said) == (
        False,
        True,
        True,
    )
    odf("settle", record, "--happened", "receipt=R-1")
    assert ledger(odf) == ["refunded R-1"]
    assert odf.json("show", record)["record"]["status"] == "ABORTED"


def test_a_bulk_abort_counts_those_that_wait_apart(odf, doubts):
    doubts(2)
    counts = {"count": 3, "unfinished": 2, "left_in_doubt": 2, "processes": {"pay": 2, "orders": 1}}
    assert odf.json("abort", "--all") == counts


def test_the_doubt_of_an_undo_asks_about_the_undo(odf, doubts):
    [record] = doubts(shaky=True)
    odf("abort", record)
    odf("settle", record, "--happened")
    assert ledger(odf) == ["refunded None"]
    assert "In doubt: Was Pay undone?" in odf("errors").stdout
    for command in (["errors"], ["errors", "--closed"], ["show", record]):
        assert "pay/the undo of Pay" in odf(*command).stdout, command
    odf("settle", record, "--happened")
    assert (ledger(odf), odf.json("show", record)["record"]["status"]) == (["refunded None"], "ABORTED")


def test_resume_says_that_doubts_remain(odf, doubts):
    doubts()
    odf("pause")
    assert "in doubt" not in odf("resume", "orders").stdout
    assert "Still in doubt: 1 error" in odf("resume").stdout


def test_a_review_says_what_its_decisions_answer(odf, doubts):
    [record] = doubts(process="reviewed")
    for command in (["tasks"], ["show", record]):
        assert "SKIP says that it happened" in odf(*command).stdout


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "paid"), [("--happened", ["paid 0"]), ("--not-happened", ["paid 0", "paid 7"])])
def test_a_step_that_comes_again_with_other_input_asks_whether_it_stands(odf, doubts, answer, paid):
    doubts()
    [record] = odf.submit("checked", {"n": 0, "quantity": 0})
    odf("run", exit=3)
    odf("retry", record, "--at", "Pay", "--set", "n=7", "--set", "quantity=1")
    odf("run", exit=3)
    assert "In doubt: Pay was done before. Does that stand?" in odf("show", record).stdout
    odf("settle", record, answer)
    assert ledger(odf) == paid
