"""Draws the Python steps that branch, loop, wait and call. Each function gives a list of steps."""

from dataclasses import fields, is_dataclass, replace

from odf.core import Call, ManualTask, Parallel, Sleep, Switch, WaitFor, While, Within


def switch(usecase, place):
    return [Switch(lambda record: record["path"][-1], {"1": usecase.steps(place)}, otherwise=[usecase.effect(place)])]


def fork(usecase, place):
    return [Parallel(*(usecase.steps(replace(place, enclosed=True)) for _ in range(2)))]


def repeat(usecase, place):
    """Two turns, for each turn of the loop around it. Its last step counts them."""
    counter, outer = usecase.spec("reader", place), place.counters[-1] if place.counters else None
    steps = usecase.steps(replace(place, counters=(*place.counters, counter.name), enclosed=True))

    def goes_on(record):
        return record.get(counter.name, 0) < 2 * (1 + record.get(outer, 0))

    return [While(goes_on, [*steps, usecase.task(counter)], limit=usecase.dice.choice([1, 1000, 1000]))]


def sleep(usecase, place):
    return [Sleep(usecase.dice.choice([5, 100, lambda record: 20]))]


def wait(usecase, place):
    usecase.listens, way = True, usecase.dice.choice(["for ever", "fails", "otherwise"])
    if way == "otherwise" and not place.counters:
        return [WaitFor("go", timeout=50, otherwise=[usecase.effect(place)])]
    timeout = _while_stormy(usecase, 50) if way == "fails" else None
    return [WaitFor("go", timeout=timeout), usecase.task(usecase.spec("hearer", place))]


def within(usecase, place):
    """In a loop it has no `otherwise`, since the turn that was stopped would then lend its key to the next."""
    steps = usecase.steps(replace(place, enclosed=True, timed="two processes" not in usecase.game.features))
    if place.counters or usecase.dice.random() < 0.5:
        return [Within(_while_stormy(usecase, 10), steps)]
    return [Within(10, steps, otherwise=[usecase.effect(place)])]


def call(usecase, place):
    return [Call(usecase.called(place))]


def _while_stormy(usecase, seconds):
    return lambda record: seconds if usecase.game.stormy else 10**9


STEPS = {f"{one.__name__} step": one for one in (switch, fork, repeat, sleep, wait, within, call)}


def draw(usecase, place):
    name = usecase.dice.choice(list(STEPS))
    is_fit = name != "repeat step" or not place.instanced
    return STEPS[name](usecase, place) if usecase.has(name, 0.6) and is_fit else []


def written(steps):
    """For a story."""
    if isinstance(steps, dict | list | tuple):
        return f"[{', '.join(map(written, steps.values() if isinstance(steps, dict) else steps))}]"
    if is_dataclass(steps) and not isinstance(steps, ManualTask):
        parts = (getattr(steps, field.name) for field in fields(steps))
        return f"{type(steps).__name__}({', '.join(written(one) for one in parts if one is not None)})"
    return str(getattr(steps, "__name__", None) or getattr(steps, "name", steps))
