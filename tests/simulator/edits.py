"""The edits of a later version: steps are renamed, added and wrapped, and conditions are written in another way."""

from dataclasses import replace

from odf.core import BotTask, ManualTask, Parallel, Step, Switch, When, While, Within
from simulator.bots import Effect


class Added(BotTask):
    read_only = True

    def run(self): ...


def edited(usecase, steps):
    steps = [one for step in steps for one in _edit(usecase, step)]
    return [
        replace(step, not_by=[steps[place - 1].name]) if getattr(step, "not_by", None) else step
        for place, step in enumerate(steps)
    ]


def _edit(usecase, step):
    roll, version = usecase.edits.random(), usecase.version
    if isinstance(step, type) and issubclass(step, Effect):
        if roll < 0.25:
            return [Step(step, name=f"{step.__name__}v{version}")]
        return [When(lambda record: True, [step])] if roll < 0.35 else [Added, step] if roll < 0.5 else [step]
    if isinstance(step, ManualTask):
        return [replace(step, name=f"{step.name}v{version}") if roll < 0.5 else step]
    if isinstance(step, When):
        same = step.predicate
        step = replace(step, steps=edited(usecase, step.steps), otherwise=edited(usecase, step.otherwise))
        if roll < 0.2:
            return [When(lambda record: not same(record), step.otherwise, step.steps)]
        return [replace(step, predicate=lambda record: same(record)) if roll < 0.4 else step]
    if isinstance(step, Switch):
        return [replace(step, cases={value: edited(usecase, steps) for value, steps in step.cases.items()})]
    if isinstance(step, Parallel):
        return [Parallel(*(edited(usecase, steps) for steps in step.branches[:: -1 if roll < 0.3 else 1]))]
    return [replace(step, steps=edited(usecase, step.steps))] if isinstance(step, While | Within) else [step]
