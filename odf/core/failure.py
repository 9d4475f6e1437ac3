"""An exception as plain data, so that it can be stored and read where its class is gone."""

import builtins
import hashlib
import re
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath
from types import TracebackType
from typing import Any, cast

from odf.core.errors import BusinessError, ErrorType, OutcomeUnknown, TaskError

MAX_MESSAGE = 10_000
MAX_TRACE = 100_000
_FRAMEWORK = str(PurePath(__file__).parents[1] / "_")[:-1]
_PARTICULARS = re.compile(r"""[^\s@'"]{1,64}@[\w.-]+|(?<!\w)'[^'\n]*'|"[^"\n]*"|(?<![\w-])[\w-]*?\d[\w.,:-]*""")
_OWN_FIELDS = {"code", "message", "retryable", "retry_after", "details"}
_stacks: dict[object, str] = {}

Mask = Callable[[str], str]


@dataclass(frozen=True, slots=True)
class Failure:
    """What went wrong in one attempt, as plain data that can be stored."""

    type: ErrorType
    code: str
    message: str
    trace: str = ""
    place: str = ""
    classes: tuple[str, ...] = ()
    details: dict[str, str] = field(default_factory=dict)
    retryable: bool = True
    retry_after: float | None = None

    @classmethod
    def of(cls, error: BaseException, mask: Mask = str) -> "Failure":
        """Describe an exception. `mask` takes secrets out of its texts."""
        if isinstance(error, RecordedError):
            return error.failure
        fields = dict(error.__dict__)
        coded = isinstance(error, TaskError)
        extra = fields.get("details") if coded else None
        details = {k: v for k, v in fields.items() if k not in _OWN_FIELDS and not k.startswith("_")}
        details |= extra if isinstance(extra, dict) else {}
        code = fields.get("code", getattr(type(error), "code", None)) if coded else None
        wait = fields.get("retry_after")
        own = _without_framework(error.__traceback__)
        return cls(
            type=ErrorType.BUSINESS if isinstance(error, BusinessError) else ErrorType.SYSTEM,
            code=text_of(code or type(error).__name__, 200, mask),
            message=text_of(error, MAX_MESSAGE, mask) or type(error).__name__,
            trace=text_of(_trace(error, own), MAX_TRACE, mask),
            place=_place(own),
            classes=tuple(qualified(kind) for kind in type(error).__mro__[:-1]),
            details={text_of(k, 200, mask): text_of(v, 1000, mask) for k, v in list(details.items())[:50]},
            retryable=fields.get("retryable", getattr(type(error), "retryable", True)) is not False,
            retry_after=float(wait) if isinstance(wait, int | float) and 0 <= wait < 1e9 else None,
        )

    def is_a(self, kind: builtins.type[BaseException]) -> bool:
        """Whether the exception was of this class, or of a subclass."""
        return qualified(kind) in self.classes

    @property
    def outcome_unknown(self) -> bool:
        """Whether the step may have had its outside effect all the same."""
        return self.is_a(OutcomeUnknown)

    @property
    def pattern(self) -> str:
        """The message without its ids, numbers and quoted values."""
        return _PARTICULARS.sub("#", self.message[:500])

    def group(self, task: str) -> str:
        """The id that all failures of one cause in this task share."""
        cause = "\n".join((self.type, self.code, task, self.place, self.pattern))
        return hashlib.blake2b(cause.encode(), digest_size=6).hexdigest()


class RecordedError(TaskError):
    """Stands in for an exception that was raised earlier, or in another process."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.code, failure.message)
        self.failure, self.type = failure, failure.type


class RecordedBusinessError(RecordedError, BusinessError):
    pass


def revive(failure: Failure) -> RecordedError:
    return (RecordedBusinessError if failure.type is ErrorType.BUSINESS else RecordedError)(failure)


def masked(value: Any, mask: Mask) -> Any:
    """Plain data with `mask` applied to every text in it."""
    if mask is str:
        return value
    if isinstance(value, dict):
        return {masked(key, mask): masked(item, mask) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked(item, mask) for item in value]
    return mask(value) if isinstance(value, str) else value


def qualified(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def text_of(value: object, limit: int, mask: Mask = str) -> str:
    """`value` as text that any database takes, cut in the middle to about `limit` characters."""
    try:
        text = mask(str(value))
    except BaseException:
        text = f"<{type(value).__name__} that can't be printed>"
    if len(text) > limit:
        text = f"{text[: limit // 2]}\n... {len(text) - limit:,} characters cut ...\n{text[-limit // 2 :]}"
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def _without_framework(frames: TracebackType | None) -> TracebackType | None:
    while frames and frames.tb_frame.f_code.co_filename.startswith(_FRAMEWORK):
        frames = frames.tb_next
    return frames


def _trace(error: BaseException, frames: TracebackType | None) -> str:
    try:
        if frames and not (error.__cause__ or error.__context__ or isinstance(error, BaseExceptionGroup)):
            return "".join([_stack(frames), *traceback.format_exception_only(error)])
        return "".join(traceback.format_exception(type(error), error, frames))
    except BaseException:
        return "".join(traceback.format_tb(frames)) + type(error).__name__


def _stack(frames: TracebackType) -> str:
    """Formatting a stack costs as much as the rest of a failure, and in an outage each record has the same."""
    places, one = [], cast(TracebackType | None, frames)
    while one:
        places.append((one.tb_frame.f_code.co_filename, one.tb_frame.f_code, one.tb_lasti))
        one = one.tb_next
    if not (text := _stacks.get(key := tuple(places))):
        if len(_stacks) > 100:
            _stacks.clear()
        text = _stacks[key] = "".join(["Traceback (most recent call last):\n", *traceback.format_tb(frames)])
    return text


def _place(frames: TracebackType | None) -> str:
    """The deepest line in the file where the user's code was entered."""
    steps = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(frames)]
    own = [f"{PurePath(file).name}:{line}" for file, line in steps if file == steps[0][0]]
    return own[-1] if own else ""
