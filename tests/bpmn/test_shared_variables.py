"""Instances that add to a shared variable see each other's writes before those are committed."""

import random
from decimal import Decimal

import pytest
from bpmn_models import each, process, script

from odf.core import bulky, hookimpl, values
from odf.core.errors import UnstorableValue
from odf.engine import StaleWrite, Write


@pytest.mark.parametrize("concurrency", [1, 3])
@pytest.mark.parametrize("sequential", [False, True])
def test_no_addition_is_lost_and_the_rest_of_the_record_stays_as_it_was(rig, sequential, concurrency):
    given = {"total": 0, "rows": [{"n": n, "price": Decimal("0.10")} for n in range(150)], "note": 'ü"\\'}
    add = script("add", "total += item.n; seen = total", each("rows", sequential=sequential, output=("seen", "all")))
    variables = rig.load(process(add), concurrency=concurrency).run(given).variables
    assert variables.pop("total") == max(variables["all"]) == sum(range(150))
    assert len(set(variables.pop("all")) - {0}) == 149
    assert list(variables.items()) == list(given.items())[1:]


class Stale(Write):
    def apply(self, changes, token):
        raise StaleWrite("as if another worker had come between")


@pytest.mark.parametrize("code", ["total += 1", "if (item % 2) total += 1"])
def test_what_rests_on_a_write_that_is_refused_runs_again(rig, start, monkeypatch, code):
    """Every tenth instance first adds 1000 too many, in a commit that fails."""
    monkeypatch.setattr("odf.engine.worker.crew.BUDGET", 5)
    spoilt = set()

    class Spoiling:
        @hookimpl
        def odf_setup(self, engine):
            def step(run, attempt):
                item = attempt.token.locals.get("item", 0)
                outcome = run(attempt)
                if item % 10 == 5 and item not in spoilt and outcome.writes:
                    spoilt.add(item)
                    edit = outcome.writes[0]
                    edit.patch["total"] = edit.shared["total"] = edit.patch["total"] + 1000
                    outcome.writes.append(Stale())
                return outcome

            engine.interceptors.append(step)

    check = "; if (item % 10 == 8 && total >= 1000) throw new Error('it saw a phantom'); seen = total"
    rig.load(process(script("add", code + check, each("rows", output=("seen", "all")))))
    odf = start(rig.folder, plugins=[Spoiling()], errorHandlingModule="persisting")
    odf.submit("p", [{"total": 0, "rows": list(range(120))}])
    odf.run_until_idle()
    [record] = odf.records()
    assert (record.state, len(spoilt), odf.errors()) == ("completed", 12, [])
    assert record.variables["total"] == max(record.variables["all"]) == (60 if "if" in code else 120)


def test_splicing_gives_the_text_that_parsing_gives():
    chance = random.Random(1)
    names, samples = ["a", "b", "", 'q"', "é", "a,b"], [0, None, "x", '"},{', "\u2028ü", [1, {"a": 2}], {}, 1e22]
    text = "{}"
    for _ in range(300):
        patch = {name: chance.choice(samples) for name in chance.sample(names, chance.randrange(3))}
        assert bulky.merge(text, patch) == values.merge(text, patch)
        text, some = chance.choice([bulky.merge(text, patch), values.dump(patch)]), chance.sample(names, 2)
        assert values.decode(bulky.without(text, some)) | bulky.only(text, some) == values.decode(text)
        assert bulky.only(text, some).keys() == values.decode(text).keys() & some
    with pytest.raises(UnstorableValue):
        bulky.merge(values.dump({"a": "é" * 4_000_000}), {"b": "é" * 4_000_000})
