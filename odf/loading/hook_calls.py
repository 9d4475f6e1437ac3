"""Has pluggy call a hook in the order in which its plugins were loaded, with each one's faults put down to it.

By itself pluggy calls the last plugin first, and stops at the first exception without saying whose it is. So each
implementation is registered once more, behind a guard and in reverse, with a manager that serves this one hook.
`tryfirst`, `trylast` and wrappers are pluggy's own.
"""

from collections.abc import Callable, Generator, Iterable, Mapping
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pluggy

from odf.core import Event, UsageError, hookimpl
from odf.loading.packages import importing

if TYPE_CHECKING:
    from loguru import Logger

Heard = Callable[[object, Any], None]
"""Is given each plugin that answers, and its answer."""


def listed(hook: pluggy.HookCaller) -> list[tuple[object, Any]]:
    """Each item of the lists that a hook gives, after its plugin. That is `None` for what a wrapper adds."""
    givers = dict[int, tuple[object, Any]]()
    answers = gather(hook, Iterable, lambda plugin, items: givers.update((id(item), (plugin, item)) for item in items))
    return [givers.get(id(item), (None, item)) for answer in answers for item in answer]


def named(hook: pluggy.HookCaller, **arguments: Any) -> dict[str, Any]:
    """The dicts that a hook gives, as one. Of two items with one name, the later counts."""
    return {name: item for answer in gather(hook, Mapping, **arguments) for name, item in answer.items()}


def gather(hook: pluggy.HookCaller, kind: Any = object, heard: Heard | None = None, **arguments: Any) -> list[Any]:
    """The answers in the order of the calls. A plugin that raises, or answers with another `kind`, is named."""

    def checked(one: pluggy.HookImpl, answer: Any) -> Any:
        if not isinstance(answer, kind):
            wanted = "dict" if kind is Mapping else "list"
            raise UsageError(f"{hook.name} of '{one.plugin_name}' must return a {wanted}, not {answer!r:.80}")
        return list(answer) if kind is Iterable else answer

    def guarded(one: pluggy.HookImpl) -> Callable[..., Any]:
        naming = partial(importing, f"{hook.name} of '{one.plugin_name}'")

        def call() -> Any:
            with naming():
                if (answer := _run(one, arguments)) is not None:
                    answer = checked(one, answer)
                    if heard:
                        heard(one.plugin, answer)
                return answer

        def wrap() -> Generator[None, Any, Any]:
            with naming():
                answers = yield from _run(one, arguments)
                if one.hookwrapper or (answers is None and kind is object):
                    return []
                if not isinstance(answers, list):
                    raise UsageError(f"the wrapper {hook.name} of '{one.plugin_name}' must return the list of answers")
                return [checked(one, answer) for answer in answers]

        return wrap if one.wrapper or one.hookwrapper else call

    answers: list[Any] = _caller(hook, guarded)(**arguments)
    return answers


def event_subscriber(hook: pluggy.HookCaller, log: "Logger") -> Callable[[Event], None]:
    """Calls `odf_event`. A listener that raises is logged, and the others are still called."""

    def guarded(one: pluggy.HookImpl) -> Callable[..., Any]:
        def report(error: BaseException, event: Event) -> None:
            log.opt(exception=error).warning("The odf_event listener of '{}' failed on {}", one.plugin_name, event.kind)

        def call(event: Event) -> None:
            try:
                _run(one, {"event": event})
            except (Exception, SystemExit) as error:
                report(error, event)

        def wrap(event: Event) -> Generator[None, Any, Any]:
            try:
                wrapper = _run(one, {"event": event})
                next(wrapper)
            except (Exception, SystemExit) as error:
                report(error, event)
                return (yield)
            answers = yield
            try:
                wrapper.send(answers)
            except StopIteration:
                pass
            except (Exception, SystemExit) as error:
                report(error, event)
            return answers

        return wrap if one.wrapper or one.hookwrapper else call

    caller = _caller(hook, guarded)
    return lambda event: caller(event=event)


def _run(one: pluggy.HookImpl, arguments: Mapping[str, object]) -> Any:
    optional = {name: arguments[name] for name in one.kwargnames if name in arguments}
    return one.function(*[arguments[name] for name in one.argnames], **optional)


def _caller(hook: pluggy.HookCaller, guarded: Callable[[pluggy.HookImpl], Callable[..., Any]]) -> pluggy.HookCaller:
    manager = pluggy.PluginManager("odf")
    for place, one in enumerate(reversed(hook.get_hookimpls())):
        mark = hookimpl(wrapper=one.wrapper, hookwrapper=one.hookwrapper, tryfirst=one.tryfirst, trylast=one.trylast)
        stand_in = ModuleType(str(place))
        setattr(stand_in, hook.name, mark(guarded(one)))
        manager.register(stand_in)
    caller: pluggy.HookCaller = getattr(manager.hook, hook.name, hook)  # nobody may implement it
    return caller
