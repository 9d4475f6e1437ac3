import pytest

from odf.testing import fault_sweep

USECASE = """
from odf.core import *
from odf.recovery import *
from odf.transaction import *

class Reserve(BotTask):
    def run(self): pass
    def compensate(self, result): pass

class Backup(BotTask):
    def run(self): pass

class Pay(BotTask):
    def __init__(self, current: CurrentTransaction): self.current = current
    def run(self): pass
    {pay}

@hookimpl
def odf_processes():
    return [Process("p", [Reserve, Pay])]
"""


@pytest.fixture
def sweep(tmp_path):
    def sweep(pay, **options):
        (tmp_path / "usecase.properties").write_text("code=swept\nerrorHandlingModule=persisting")
        (tmp_path / "__init__.py").write_text(USECASE.format(pay=pay))
        return fault_sweep(tmp_path, {"p": [{}, {}]}, **options)

    return sweep


def test_every_step_is_struck_in_five_ways_and_so_are_fallbacks_and_undos(sweep):
    report = sweep("recovery = (Fallback(Backup), Compensate(), Handle())")
    report.assert_sound()
    endings = {", ".join(map(str, case.faults)): case.endings for case in report.cases}
    assert len(endings) == 1 + 3 * 5 + 4
    assert endings[""] == endings["crash in p/Pay"] == endings["exception in p/Pay"] == {"COMPLETED": 2}
    assert endings["exception in p/Reserve"] == {"failed at Reserve": 2}
    assert (
        endings["business error in p/Pay"] == endings["exception in p/Pay, exception in p/Pay>Backup"] == {"ABORTED": 2}
    )
    assert endings["abort in p/Reserve"] == endings["abort in p/Pay"] == {"ABORTED": 2}
    assert endings["lost reply in p/Pay"] == {"failed at Pay": 2}
    assert endings["abort in p/Reserve, exception in p/Reserve.compensate"] == {"failed at (undo)": 2}


@pytest.mark.parametrize(
    ("pay", "problem"),
    [
        ("", r"not undone, and nobody is asked: Reserve[\s\S]*add Escalate"),
        (
            "def handle_exception(self, logic, error): self.current.get().status = 'LATER'",
            "stranded in the status LATER",
        ),
        ("def handle_exception(self, logic, error): self.cancel_and_retry_after(1)", "looping: p/Pay"),
    ],
)
def test_one_assertion_finds_what_is_not_undone_stranded_or_looping(sweep, pay, problem):
    with pytest.raises(AssertionError, match=f"exception in p/Pay: .*\n    ! {problem}"):
        sweep(pay).assert_sound()


def test_manual_tasks_can_be_answered_and_a_check_of_ones_own_counts(sweep):
    def none_aborted(odf):
        assert "ABORTED" not in odf.status().transactions

    report = sweep("recovery = (Escalate(),)", answer=lambda task: {"decision": "CANCEL"}, check=none_aborted)
    assert [str(case.faults[0]) for case in report.problems if len(case.faults) == 1] == [
        "abort in p/Reserve",
        "exception in p/Pay",
        "business error in p/Pay",
        "abort in p/Pay",
    ]


@pytest.mark.parametrize(
    ("pay", "problems"),
    [
        (
            "recovery = (Fallback(Backup, on=OutcomeUnknown),)",
            ["done twice: p/Pay and p/Pay>Backup", "in doubt, and nobody is asked: p/Pay"],
        ),
        (
            "repeatable = False\n    def handle_exception(self, logic, error): return {}",
            ["in doubt, and nobody is asked: p/Pay"],
        ),
        (
            "recovery = (Handle(on='REPLY_LOST'),)\n    def compensate(self, result): pass",
            ["left standing after an abort: p/Pay", "in doubt, and nobody is asked: p/Pay"],
        ),
        ("repeatable = False\n    recovery = (Retry(), Fallback(Backup))", []),
        ("repeatable = False\n    def reconcile(self): return {}", []),
    ],
)
def test_a_lost_reply_shows_an_effect_that_is_doubled_left_standing_or_never_asked_about(sweep, pay, problems):
    [case] = [case for case in sweep(pay).cases if str(case).startswith("lost reply in p/Pay:")]
    assert [problem for problem in case.problems if not problem.startswith("not undone")] == problems
