"""Runs timed steps in a child process, which can really be stopped. Each slot keeps one warm."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path, PurePath
from types import FunctionType
from typing import Any

from odf.core import ErrorHandlingLogic, OdfFrameworkException, StepTimeout, UsageError, WorkerLost
from odf.engine import Attempt, Engine, Line, Node, Outcome, Routed, Runner, TaskNode
from odf.output import Capture
from odf.system.children import ChildProcess

STARTUP = 120.0
LOADING = "_ODF_LOADING_SCRIPT"


def isolate_timed_steps(engine: Engine) -> None:
    """On a virtual clock they run in this process, where a test's fakes are."""
    if LOADING in os.environ:
        raise UsageError("a script that defines timed tasks must open Odf under `if __name__ == '__main__':`")
    nodes = [node for graph in engine.catalog.graphs.values() for node in _isolated(engine, list(graph.nodes.values()))]
    if nodes and not engine.clock.virtual:
        engine.interceptors.append(_Isolation(engine, nodes))


def _isolated(engine: Engine, nodes: list[Node]) -> list[TaskNode]:
    """Timed steps, and those that share a resource with them: a slot has one of it, in one process."""
    tasks = [node for node in nodes if isinstance(node, TaskNode)]
    chosen = [node for node in tasks if node.timeout is not None and node.isolated]
    for node in chosen:
        resources = node.plan.needs & engine.container.resources
        chosen += [other for other in tasks if other not in chosen and other.plan.needs & resources]
    return chosen


class _Isolation:
    def __init__(self, engine: Engine, nodes: list[TaskNode]) -> None:
        self._engine, self._folder = engine, Path.cwd()
        self._nodes = set[Node](nodes)
        rebuild = _pickled(nodes[0], "the use case's processes, plugins and settings", engine.rebuild)
        bindings = pickle.dumps(_needed_bindings(engine, nodes))
        main = getattr(sys.modules["__main__"], "__file__", None) if b"__main__" in rebuild + bindings else None
        self._setup = (sys.path, main, rebuild, bindings)

    def __call__(self, inner: Runner, attempt: Attempt) -> Outcome:
        node = attempt.acting
        timed = (
            isinstance(node, TaskNode) and node.timeout is not None and node.isolated
        )  # of an earlier definition too
        if not (timed or node in self._nodes) or attempt.refusal or Routed in attempt.token.data:
            return inner(attempt)
        attempt.see(None)
        child: _Child = attempt.slot.kept(self, lambda: closing(_Child(self._engine, self._setup, self._folder)))
        try:
            return child.run(attempt, node.timeout)
        except Exception as error:
            attempt.refusal = error
            return inner(attempt)


def _needed_bindings(engine: Engine, nodes: list[TaskNode]) -> Mapping[Any, Any]:
    needed = {}
    for node in nodes:
        plans = (node.plan, engine.container.plan(node.step.task.runner), engine.container.plan(ErrorHandlingLogic))
        for kind in engine.given.keys() & frozenset().union(*(plan.needs for plan in plans)):
            what, value = f"the binding of {getattr(kind, '__name__', kind)}", engine.given[kind]
            if not _is_rebuilt_whole(value):
                raise _refusal(
                    node, what, "it is a live object; bind a class, or provide it in one of the use case's modules"
                )
            _pickled(node, what, (kind, value))
            needed[kind] = value
    return needed


def _is_rebuilt_whole(value: Any) -> bool:
    """A copy of anything that can change would silently part from the original."""
    options = getattr(value, "__dataclass_params__", None)
    frozen = options.frozen if options else getattr(value, "model_config", {}).get("frozen")
    return frozen is True or isinstance(value, type | FunctionType | str | bytes | int | float | PurePath)


def _pickled(node: TaskNode, what: str, value: object) -> bytes:
    try:
        return pickle.dumps(value)
    except Exception as error:
        raise _refusal(node, what, f"it can't be imported there ({error})") from None


def _refusal(node: TaskNode, what: str, why: str) -> UsageError:
    return UsageError(
        f"task {node.step.task.__name__}: its timeout needs a process of its own, which can't rebuild {what}: {why}"
    )


class _Child:
    def __init__(self, engine: Engine, setup: object, folder: Path) -> None:
        self._engine, self._setup, self._folder = engine, setup, folder
        self._process: ChildProcess | None = None
        self._expired = False

    def run(self, attempt: Attempt, timeout: float | None) -> Outcome:
        if self._process is None or self._process.poll() is not None:
            self._start()
        outcome: Outcome | None = self._ask(attempt.token, timeout, attempt)
        if outcome:
            outcome.output = attempt.transcript.close(attempt.token.attempt + 1) if attempt.transcript else None
            return outcome
        code = self._kill()
        if self._expired:
            raise StepTimeout(f"step '{attempt.node.id}' was stopped after {timeout:g} s")
        raise WorkerLost(f"the process that ran step '{attempt.node.id}' died with exit code {code}")

    def close(self) -> None:
        """Let it close its resources first."""
        if self._process:
            self._ask(None, 30)
            self._kill()

    def _start(self) -> None:
        self._kill()
        command = [sys.executable, "-P", "-m", "odf.recovery.child"]
        self._process = ChildProcess(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=self._folder)
        if (answer := self._ask(self._setup, STARTUP)) is not True:
            code = self._kill()
            raise OdfFrameworkException(f"the process for timed steps did not start: {answer or f'exit code {code}'}")

    def _ask(self, question: object, timeout: float | None, attempt: Attempt | None = None) -> Any:
        """The answer, or `None` if the child died or its time ran out."""
        process, self._expired = self._process, False
        assert process and process.stdin and process.stdout
        alarm = threading.Timer(timeout or threading.TIMEOUT_MAX, self._expire, [process])
        alarm.start()
        try:
            process.stdin.write(pickle.dumps(question))
            process.stdin.flush()
            while isinstance(answer := pickle.load(process.stdout), tuple | Line):
                if not isinstance(answer, Line):
                    level, extra, line = answer
                    self._engine.log.bind(**extra).log(level, "{}", line)
                elif attempt:
                    self._engine.container.get(Capture).transcript(attempt).add(answer)
            return answer
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        finally:
            alarm.cancel()
            alarm.join()

    def _expire(self, process: ChildProcess) -> None:
        self._expired = True
        process.kill_tree()

    def _kill(self) -> int | None:
        process, self._process = self._process, None
        return process.end() if process else None
