"""An outside world that lists every call, and tasks that get the answers which a test has lined up."""

from typing import NamedTuple

from bots import Bot, task
from bpmn_models import compensation, element, properties

from odf.core import BusinessError, OutcomeUnknown, TaskInput
from odf.transaction import CurrentTransaction, RetryTransactionBehavior

DAY = 86_400
OK = None
LOST = OutcomeUnknown("NO_ANSWER", "sent, and no answer came")
DOWN = ConnectionError("the service is down")
DECLINED = BusinessError("DECLINED", "no such account")


class Call(NamedTuple):
    name: str
    data: dict
    key: str
    time: float


class Outside:
    def __init__(self, clock):
        self.clock, self.calls, self.undone = clock, [], []

    def task(self, name, *answers, undo=None, reconcile=None, **members):
        """Each call takes the next answer, and the last one stays: an error, a result, or a function of the task.

        `undo` and `reconcile` are such lists for those methods, whose calls are named "undo Pay" and "reconcile Pay".
        """
        if undo:
            undoing = self._method(f"undo {name}", undo)
            members["compensate"] = lambda bot, result: self.undone.append(result) or undoing(bot)
        if reconcile:
            members["reconcile"] = self._method(f"reconcile {name}", reconcile)
        return task(name, self._method(name, answers or [OK]), **members)

    def _method(self, name, answers):
        left = list(answers)

        def method(bot):
            self.calls.append(Call(name, dict(bot.data), bot.data.idempotency_key, self.clock.time()))
            answer = left.pop(0) if left[1:] else left[0]
            answer = answer(bot) if callable(answer) else answer
            if isinstance(answer, BaseException):
                raise answer
            return answer

        return method

    @property
    def log(self):
        """Such as "Pay", or "Pay 2" for a record whose `n` is 2."""
        return [f"{call.name} {call.data['n']}" if "n" in call.data else call.name for call in self.calls]

    def of(self, name):
        return [call for call in self.calls if call.name == name]

    def keys(self, *names):
        """The keys of these calls as letters: "aab" is one key twice, and then another."""
        keys = [call.key for call in self.calls if call.name in names]
        return "".join(chr(ord("a") + list(dict.fromkeys(keys)).index(key)) for key in keys)

    def times(self, *names):
        """Seconds since the first call of all."""
        return [round(call.time - self.calls[0].time) for call in self.calls if call.name in names]


class SendsBack(Bot):
    """A base for tasks that answer any failure by starting their transaction over."""

    def __init__(self, data: TaskInput, current: CurrentTransaction, behavior: RetryTransactionBehavior):
        super().__init__(data, current)
        self.behavior = behavior

    def handle_exception(self, logic, error):
        return self.behavior.retry_transaction()


def only(n, answer, otherwise=OK):
    return lambda bot: answer if bot.data.get("n") == n else otherwise


def undone_by(activity, command):
    """A compensation handler for a BPMN activity."""
    handler = element("serviceTask", command, properties(ConnectorKey=command), isForCompensation="true")
    return handler + compensation(activity, command)


def errors(odf):
    """The open errors' steps and codes. A question mark shows a doubt."""
    return [f"{error.step} {error.code}{'?' * error.in_doubt}" for error in odf.errors()]


def ends(odf):
    return [transaction.status for transaction in odf.transactions()]


def history(odf, prefix):
    return [event.kind for event in odf.events() if event.kind.startswith(prefix)]


def abort_and_recover(odf, id):
    odf.abort(id)
    odf.run_until_idle()
    successor = odf.recover(id)
    odf.run_until_idle()
    return successor
