"""JavaScript: checked when a file is loaded, and run in QuickJS with limits and without files or a network."""

import re
import threading
import time
from functools import cache
from importlib import resources
from itertools import count
from typing import Any

import orjson
import quickjs
from pydantic import BaseModel, Field

from odf.bpmn.reader.document import Tag
from odf.core import ErrorType, Failure
from odf.core.failure import MAX_MESSAGE, Mask, RecordedBusinessError, RecordedError, text_of

_OFFSET = 1000  # blank lines before each script, which tell its lines from those of sandbox.js in a stack trace
_WRAPPED = re.compile(r"(\s*)[$#]\{(.*)\}\s*", re.S)
_COMMENT_OR_STRING = re.compile(r"""//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`)""", re.S)
_COMMAND = re.compile(r"""\b(?:ExecuteCommand|doCmd)\s*\(\s*(["'`])([^"'`$\\]*)\1\s*[,)]""")
_NAME = re.compile(r"[\w$]+")
_CHANGES_BUILT_INS = re.compile(
    r"\b(prototype|__proto__|globalThis|this|eval|Function|constructor|import|Symbol|Reflect)\b"
    r"|\b(?:[A-Z]\w*|logger|console)\.\w+\s*=(?!=)"
)
_ASYNCHRONOUS = re.compile(r"\basync\s+(?:function\b|\w+\s*=>)|\basync\s*\(|\bPromise\s*[.(]|\bqueueMicrotask\b")
_AN_EXPRESSION = "; write a JavaScript expression such as amount > 100 && !paid, or statements with a return"
_SHORT_RUN = 0.05
_OUT_OF_MEMORY = ("out of memory", "null")  # QuickJS throws null when it has no room for an error
_Answer = dict[str, Any]
_numbers = count()


class ScriptLimits(BaseModel):
    """What one run of a BPMN script may use."""

    script_timeout: float = Field(5, gt=0, le=3600)
    """Seconds of the script's own processor time."""
    script_memory: int = Field(256, ge=8, le=4096)
    """Megabytes."""


class BpmnError(RecordedBusinessError):
    """A script threw it."""


class ScriptError(RecordedError):
    """A script failed in any other way."""


class Script:
    """A script, or with `expression` a text that gives a value. It is refused if it can't be parsed."""

    def __init__(self, tag: Tag, text: str, expression: bool = False) -> None:
        self.tag, self.number = tag, next(_numbers)
        if wrapped := _WRAPPED.fullmatch(text):
            text, expression = wrapped[1] + wrapped[2], True
        code = _COMMENT_OR_STRING.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
        bare = _COMMENT_OR_STRING.sub(lambda found: "\n" * found[0].count("\n"), code)
        self.commands = {found[2]: self._line(code, found.start()) for found in _COMMAND.finditer(code)}
        self.names = frozenset(_NAME.findall(text))
        self.runs_commands = not self.names.isdisjoint({"BankLingo", "doCmd"})
        self.reads_any = bool(re.search(r"\bcontext\b(?!\s*\??\.)", text))
        self.optional = re.findall(r"\btypeof[\s(]+([\w$]+)", text)
        self.needs_own_world = bool(_CHANGES_BUILT_INS.search(bare))
        if found := _ASYNCHRONOUS.search(bare):
            raise tag.refuse("a script runs to its end at once, without promises", self._line(bare, found.start()))
        hint = ""
        if expression and not _returns(text, bare):
            text, hint = f"return ({text.rstrip().removesuffix(';')}\n)", _AN_EXPRESSION
        self.source = "\n" * _OFFSET + f"(function () {{ with (arguments[0]) return function () {{ {text}\n}} }})"
        if problem := _syntax_error(self.source):
            line = min(self.line_in(problem), self._line(text, len(text)))
            raise tag.refuse(problem.partition("\n")[0] + hint, line)

    def _line(self, text: str, position: int) -> int:
        return self.tag.line + text.count("\n", 0, position)

    def line_in(self, stack: str) -> int:
        """The file's line for the innermost place in a stack trace that is in this script."""
        lines = (int(line) - _OFFSET - 1 for line in re.findall(r"<input>:(\d+)", stack))
        return self.tag.line + next((line for line in lines if line >= 0), 0)

    def error(self, code: str, message: str, stack: str, mask: Mask, business: bool = False) -> RecordedError:
        """A `BpmnError` keeps its message as thrown, since models read it."""
        line, file = self.line_in(stack), self.tag.document.name
        message = text_of(message if business else f"{message} ({file}, line {line})", MAX_MESSAGE, mask)
        quoted = "".join(self.tag.document.source.split("\n", line)[line - 1 : line]).strip()[:200]
        trace = f"{self.tag.where(line)}\n    {mask(quoted)}\n{text_of(code, 200, mask)}: {message}"
        kind = ErrorType.BUSINESS if business else ErrorType.SYSTEM
        failure = Failure(kind, text_of(code, 200, mask), message, trace, f"{file}:{line}")
        return BpmnError(failure) if business else ScriptError(failure)


def _returns(text: str, bare: str) -> bool:
    """Whether a condition is statements with a `return`, and not an expression with a function in it."""
    return bool(re.search(r"\breturn\b", bare) and _syntax_error(f"({text.rstrip().removesuffix(';')}\n)"))


def _syntax_error(source: str) -> str | None:
    try:
        quickjs.Context().compile(source)
    except quickjs.JSException as error:
        return str(error)
    return None


class _World:
    """One JavaScript context. `answer` is sandbox.js's function."""

    def __init__(self, limits: ScriptLimits, shared: bool) -> None:
        self._context = quickjs.Context()
        self._answer = self._context.eval_bytecode(_bytecode())(shared)
        self._context.set_memory_limit(limits.script_memory << 20)

    def answer(self, seconds: float, *arguments: object) -> Any:
        self._context.set_time_limit(seconds)
        return orjson.loads(self._answer(*arguments))


@cache
def _bytecode() -> Any:
    return quickjs.Context().compile(resources.files(__package__).joinpath("sandbox.js").read_text("utf-8"))


class Sandbox(threading.local):
    """Runs JavaScript, cut off from the machine.

    Each thread keeps one frozen world. A script that may change what is built in gets a new world for each run.
    """

    def __init__(self, limits: ScriptLimits) -> None:
        self._limits = limits
        self._shared: _World | None = None

    def run(self, script: Script, variables: str, request: dict[str, Any]) -> _Answer:
        """The answer of sandbox.js.

        A script stops at a command by an exception, which it may catch in a loop. So one that catches gets a short run
        first, after which it is asked whether it had come to a command.
        """
        arguments = (
            script.number,
            script.source,
            variables,
            orjson.dumps({"optional": script.optional, **request}).decode(),
        )
        if "catch" in script.names:
            answer = self._run(script, min(_SHORT_RUN, self._limits.script_timeout), arguments)
            if "interrupted" not in answer:
                return answer
        return self._run_to_limit(script, arguments)

    def _run_to_limit(self, script: Script, arguments: tuple[object, ...]) -> _Answer:
        """QuickJS counts the time of every thread. A run has no effects, so one that others cut short is repeated."""
        limit = allowed = self._limits.script_timeout
        while True:
            began = time.thread_time()
            answer = self._run(script, allowed, arguments)
            used = time.thread_time() - began
            if "interrupted" not in answer or used >= 0.95 * limit:
                return answer
            allowed *= 1.25 * limit / max(used, limit / 8)

    def _run(self, script: Script, seconds: float, arguments: tuple[object, ...]) -> _Answer:
        if script.needs_own_world:
            world = _World(self._limits, shared=False)
        else:
            world = self._shared = self._shared or _World(self._limits, shared=True)
        try:
            answer: _Answer = world.answer(seconds, *arguments)
        except orjson.JSONDecodeError as error:
            return _failed("TypeError", f"the script gave a value that a record can't hold: {error.msg}", "")
        except quickjs.JSException as error:
            name, _, message = str(error).partition("\n")[0].rpartition(": ")
            if message == "interrupted":
                problem = f"the script was stopped after {self._limits.script_timeout:g} s (scriptTimeout)"
                stopped = _failed("SCRIPT_TIMEOUT", problem, str(error)) | {"interrupted": True}
                return world.answer(_SHORT_RUN + seconds) or stopped
            answer = _failed(name, message, str(error))
        if answer.get("error", {}).get("message") in _OUT_OF_MEMORY:
            self._shared, problem = None, f"the script was stopped at {self._limits.script_memory} MB (scriptMemory)"
            return _failed("SCRIPT_MEMORY", problem, answer["error"]["stack"])
        return answer


def _failed(code: str, message: str, stack: str) -> _Answer:
    return {"error": {"code": code, "message": message, "stack": stack}, "logs": []}
