"""Draws a BPMN process, block by block. Each block gives its first and last element."""

from dataclasses import replace
from itertools import count, pairwise

from odf.engine import current_attempt
from odf.transaction import CurrentTransaction
from simulator.bots import Equipped

BLOCKS = [
    "parallel", "inclusive", "instances", "loop", "drawn loop", "retry pattern", "detour", "catch", "timer", "message",
    "cancel", "compensation", "terminate", "call", "user task", "event sub-process", "reminder",
    "script", "handler", "first of many",
]  # fmt: skip
_REPEATING = ("instances", "loop", "drawn loop", "retry pattern", "detour", "first of many")
_LEAVING = ("catch", "timer", "message", "cancel", "compensation", "terminate", "event sub-process", "reminder")
_CUSTOM = 'xmlns:custom="http://banklingo.com/schema/bpmn"'
_TIMER = "<timerEventDefinition><timeDuration>PT10S</timeDuration></timerEventDefinition>"
_MESSAGE = '<messageEventDefinition messageRef="Stop"/>'
_ERROR = "<errorEventDefinition/>"


class Modeller:
    def __init__(self, usecase):
        self.usecase, self.dice, self.ids, self.xml = usecase, usecase.dice, count(), []

    def draw(self, place, last_tasks):
        self.chain(self.add("startEvent"), self.sequence(place), *map(self.service, last_tasks))
        return self.wrap("".join(self.xml))

    def wrap(self, elements):
        return (
            f'<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" {_CUSTOM}>'
            f'<message id="Stop" name="stop"/><process id="first">{elements}</process></definitions>'
        )

    def add(self, kind, inside="", attributes="", id=None):
        id = id or f"{kind}{next(self.ids)}"
        self.xml.append(f'<{kind} id="{id}" {attributes}>{inside}</{kind}>')
        return id

    def flow(self, source, target, condition=""):
        written = condition and f"<conditionExpression>{condition}</conditionExpression>"
        self.xml.append(f'<sequenceFlow sourceRef="{source}" targetRef="{target}">{written}</sequenceFlow>')

    def chain(self, *blocks):
        blocks = [(block, block) if isinstance(block, str) else block for block in blocks]
        for before, after in pairwise(blocks):
            self.flow(before[1], after[0])
        return blocks[0][0], blocks[-1][1]

    def sequence(self, place):
        return self.chain(*[self.block(place) for _ in range(self.dice.randint(1, 1 + place.depth))])

    def block(self, place):
        """Inside a loop no block is left early, since the turn that failed would then lend its key to the next."""
        kind, inner = self.dice.choice(BLOCKS), replace(place, depth=place.depth - 1)
        for _ in range(3):
            kind = kind if kind in self.usecase.game.features else self.dice.choice(BLOCKS)
        unfit = (place.counters and kind in _LEAVING) or (place.instanced and kind in _REPEATING)
        unfit |= kind == "reminder" and "two processes" in self.usecase.game.features
        if not place.depth or self.usecase.is_large or unfit or not self.usecase.has(kind, 0.8):
            return self.service(self.usecase.effect(place))
        return getattr(self, kind.replace(" ", "_").replace("-", "_"))(inner)

    def service(self, task):
        self.usecase.commands[task.__name__] = task
        return self.connector(task.__name__, task.__name__)

    def connector(self, key, id, attributes=""):
        key = f'<custom:property name="ConnectorKey" value="{key}"/>'
        inside = f"<extensionElements><custom:properties>{key}</custom:properties></extensionElements>"
        return self.add("serviceTask", inside, attributes, id)

    def scope(self, draw, kind="subProcess", marker="", attributes="", start=""):
        outside, self.xml = self.xml, []
        self.chain(self.add("startEvent", start), draw())
        inside, self.xml = "".join(self.xml), outside
        return self.add(kind, marker + inside, attributes)

    def boundary(self, host, definition, attributes=""):
        return self.add("boundaryEvent", definition, f'attachedToRef="{host}" {attributes}')

    def counter(self, place):
        spec = self.usecase.spec("reader", place)
        return spec.name, self.usecase.task(spec)

    def parallel(self, place, gateway="parallelGateway"):
        fork, join = self.add(gateway), self.add(gateway)
        self.chain(fork, self.sequence(place), join)
        return self.chain(fork, self.sequence(place), join)

    def inclusive(self, place):
        return self.parallel(place, "inclusiveGateway")

    def instances(self, place, until=""):
        sequential = str(self.dice.random() < 0.3).lower()
        marker = (
            f'<multiInstanceLoopCharacteristics isSequential="{sequential}"><loopDataInputRef>items</loopDataInputRef>'
            f'<inputDataItem name="item"/>{until}</multiInstanceLoopCharacteristics>'
        )
        return self.scope(lambda: self.sequence(replace(place, instanced=True)), marker=marker)

    def first_of_many(self, place):
        if place.counters:
            return self.instances(place)
        return self.instances(place, "<completionCondition>nrOfCompletedInstances > 0</completionCondition>")

    def turns(self, place):
        """A loop's body, which ends by counting the turn, and the condition for another."""
        name, task = self.counter(place)
        inside = replace(place, counters=(*place.counters, name))
        return lambda: self.chain(self.sequence(inside), self.service(task)), f"(context.{name} || 0) % 2 == 1"

    def loop(self, place):
        body, again = self.turns(place)
        marker = f"<standardLoopCharacteristics><loopCondition>{again}</loopCondition></standardLoopCharacteristics>"
        return self.scope(body, marker=marker)

    def drawn_loop(self, place):
        body, again = self.turns(place)
        merge, decide = self.add("exclusiveGateway"), self.add("exclusiveGateway")
        self.flow(decide, merge, condition=again)
        return self.chain(merge, body(), decide, self.add("intermediateThrowEvent"))

    def retry_pattern(self, place, attributes=""):
        """A failure leads back to the task twice at once, and the third time after a person has looked."""
        task = self.service(self.usecase.effect(replace(place, caught=True)))
        (name, counting), decide = self.counter(place), self.add("exclusiveGateway")
        self.chain(self.boundary(task, _ERROR, attributes), self.service(counting), decide)
        self.flow(decide, task, condition=f"(context.{name} || 0) % 3 != 0")
        self.chain(decide, self.add("userTask"), task)
        return task

    def detour(self, place):
        return self.retry_pattern(place, 'cancelActivity="false"')

    def interrupted(self, place, definition, draw, kind="subProcess"):
        host, merge = self.scope(draw, kind), self.add("exclusiveGateway")
        self.chain(self.boundary(host, definition), self.service(self.usecase.effect(place)), merge)
        return self.chain(host, merge)

    def catch(self, place):
        return self.interrupted(place, _ERROR, lambda: self.sequence(replace(place, caught=True)))

    def timer(self, place):
        return self.interrupted(place, _TIMER, lambda: self.sequence(place))

    def message(self, place):
        return self.interrupted(place, _MESSAGE, lambda: self.sequence(place))

    def racing(self, place, ending):
        """Two branches, of which one ends in an event that stops the other."""
        fork = self.add("parallelGateway")
        self.chain(fork, self.sequence(place))
        return self.chain(fork, self.sequence(place), self.add("endEvent", ending))

    def cancel(self, place):
        self.usecase.compensates, cancel = True, "<cancelEventDefinition/>"
        return self.interrupted(place, cancel, lambda: self.racing(place, cancel), "transaction")

    def terminate(self, place):
        return self.scope(lambda: self.racing(place, "<terminateEventDefinition/>"))

    def compensation(self, place):
        self.usecase.compensates = True
        throw = ("intermediateThrowEvent", "<compensateEventDefinition/>")
        return self.scope(lambda: self.chain(self.sequence(place), self.add(*throw)))

    def event_sub_process(self, place):
        def draw():
            self.scope(lambda: self.sequence(place), attributes='triggeredByEvent="true"', start=_TIMER)
            return self.sequence(place)

        return self.scope(draw)

    def call(self, place):
        return self.add("callActivity", attributes=f'calledElement="{self.usecase.called(replace(place, depth=1))}"')

    def reminder(self, place):
        host = self.scope(lambda: self.sequence(place))
        self.chain(self.boundary(host, _TIMER, 'cancelActivity="false"'), self.service(self.usecase.effect(place)))
        return host

    def command(self, task, method):
        """A command that does what one method of a task does."""

        def command(context):
            bot = task(current_attempt().input(), CurrentTransaction(), *[None] * (Equipped in task.__mro__))
            bot.business = bot.business if method == "run" else bot.spec.handled(context)
            return bot.run() if method == "run" else bot.compensate(None)

        self.usecase.commands[name := f"{method}{task.__name__}"] = command
        return name

    def plain_effect(self, place, undoes):
        spec = self.usecase.spec("effect", place, undoes=undoes, is_command=True)
        return spec.name, self.usecase.task(spec)

    def script(self, place):
        name, task = self.plain_effect(place, undoes=False)
        return self.add("scriptTask", f"<script>doCmd('{self.command(task, 'run')}', {{}})</script>", id=name)

    def handler(self, place):
        """A command, and another that undoes it as its compensation handler."""
        name, task = self.plain_effect(place, undoes=True)
        self.connector(self.command(task, "run"), name)
        undo = self.connector(self.command(task, "compensate"), f"Undo{name}", 'isForCompensation="true"')
        event = self.boundary(name, "<compensateEventDefinition/>")
        self.xml.append(f'<association sourceRef="{event}" targetRef="{undo}"/>')
        return name

    def user_task(self, place):
        return self.add("userTask")
