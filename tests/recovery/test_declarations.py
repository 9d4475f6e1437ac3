import pytest
from click.testing import CliRunner

from odf.cli import main
from odf.core import BotTask, ErrorType, Process, Rate, Step, UsageError
from odf.recovery import CircuitBreaker, Escalate, Fallback, Handle, Retry


class Work(BotTask):
    def run(self):
        pass


class Ping(Work):
    pass


class Pong(Work):
    recovery = (Fallback(Ping),)


class Echo(Work):
    pass


Ping.recovery = (Fallback(Pong),)
Echo.recovery = (Handle(Echo),)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recovery": (Retry(on=404),)}, "`on` takes exception classes and codes as text, not 404"),
        ({"recovery": (Retry(on=OSError()),)}, "`on` takes"),
        ({"recovery": (Retry,)}, r"write Retry\(\)"),
        ({"recovery": "retry"}, "a tuple of rungs"),
        ({"recovery": (Retry(-1),)}, "retries is a whole number from 0"),
        ({"recovery": (Retry(delay="2s"),)}, "seconds or a timedelta"),
        ({"recovery": (Fallback(),)}, "one or more plain bot tasks"),
        ({"recovery": (Fallback(print),)}, "one or more plain bot tasks"),
        ({"recovery": (Fallback(Ping),)}, "loops: Work > Ping > Pong > Ping"),
        ({"recovery": (Handle(Echo),)}, "loops: Work > Echo > Echo"),
        ({"recovery": (CircuitBreaker(10),)}, "the service's name"),
        ({"recovery": (CircuitBreaker("a"), CircuitBreaker("a", 3))}, "other figures"),
        ({"recovery": (Escalate("Operations"),)}, "teams is a list"),
        ({"recovery": (Escalate(priority="HIGHT"),)}, "did you mean 'HIGH'"),
        ({"recovery": (Retry(on=ErrorType.BUSINESS),)}, "takes no ErrorType"),
        ({"repeatable": "no"}, "True or False"),
        ({"timeout": 0}, "above 0"),
        ({"timeout": "30"}, "seconds or a timedelta"),
        ({"concurrency": 0}, "whole number from 1"),
        ({"rate": 5}, r"Rate\(calls"),
        ({"rate": Rate(0)}, "whole number from 1"),
    ],
)
def test_a_wrong_declaration_is_refused_at_start_with_the_tasks_name(start, options, message):
    with pytest.raises(UsageError, match=f"process 'p': task Work: .*{message}"):
        start(Process("p", [Step(Work, **options)]))


def test_a_processs_fallback_does_not_apply_to_itself(begin, outside):
    odf = begin(outside.task("A", OSError()), recovery=(Fallback(outside.task("B", OSError())),))
    odf.run_until_idle()
    assert outside.names == ["A", "B"]


def test_check_refuses_it_too(tmp_path):
    (tmp_path / "usecase.properties").write_text("code=wrong")
    (tmp_path / "__init__.py").write_text(
        "from odf.core import *\nfrom odf.recovery import *\n"
        "class Rates(BotTask):\n    def run(self): pass\n"
        "Rates.recovery = (Fallback(Rates),)\n"
        "@hookimpl\ndef odf_processes(): return [Process('p', [Rates])]\n"
    )
    result = CliRunner().invoke(main, ["-u", str(tmp_path), "check"])
    assert (result.exit_code, "task Rates: its recovery loops" in result.output) == (2, True)
