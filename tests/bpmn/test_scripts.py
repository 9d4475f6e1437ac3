"""JavaScript and the BankLingo dialect."""

from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from bpmn_models import boundary, each, element, flows, notes, on, process, properties, script, service, when
from loguru import logger

from odf.core import BusinessError, UsageError
from odf.engine import current_attempt


def run(rig, code, variables=None, **settings):
    return rig.load(process(script("s", code)), **settings).run(variables)


@pytest.mark.parametrize(
    ("code", "after"),
    [
        ("context.b = context.a + 1", {"a": 1, "b": 2}),
        ("b = a + 1; a += 5", {"a": 6, "b": 2}),
        ("var b = 2; let c = 3; return a + b + c", {"a": 1, "lastScriptResult": 6}),
        ("${a * 7}", {"a": 1, "lastScriptResult": 7}),
        ("delete context.a", {}),
        ("a = true", {"a": True}),
        ("performance = 5; escape = parseInt('7')", {"a": 1, "performance": 5, "escape": 7}),
        ("b = typeof missing; c = context.missing ?? null", {"a": 1, "b": "undefined", "c": None}),
        ("b = new Date(); c = Date.now()", {"a": 1, "b": "2030-01-01T00:00:00.000Z", "c": 1893456000000}),
        ("const o = {}; o['constructor'] = 1; o.toString = 2; b = o", {"a": 1, "b": {"constructor": 1, "toString": 2}}),
        ("String.prototype.shout = function () { return this + '!' }; b = 'x'.shout()", {"a": 1, "b": "x!"}),
        ("// doCmd('absent')\nb = 'é😀\\0'; return", {"a": 1, "b": "é😀\0"}),
        ("context['$odf'] = ['int', 'zz']", {"a": 1, "$odf": ["int", "zz"]}),
    ],
)
def test_a_script_reads_and_writes_variables(rig, code, after):
    record = run(rig, code, {"a": 1})
    assert (record.state, repr(record.variables)) == ("completed", repr(after))


EXACT = {
    "money": Decimal("12345678901234567.89"),
    "price": Decimal("1.10"),
    "id": 2**53 + 1,
    "huge": 10**40,
    "whole": 1.0,
    "day": date(2030, 1, 2),
    "at": datetime(2030, 1, 2, 3, 4, 5, 6, UTC),
    "key": UUID(int=5),
}


def test_values_that_a_script_does_not_change_stay_exactly_as_they_were(rig):
    code = (
        "order.note = order.price > 1; order.lines.unshift(0); copy = order.id; doCmd('note', [order.money, order.at])"
    )
    record = run(rig, code, {"order": EXACT | {"lines": [Decimal("0.10")]}, "other": EXACT})
    order = EXACT | {"lines": [0, Decimal("0.10")], "note": True}
    assert repr(record.variables) == repr({"order": order, "other": EXACT, "copy": 2**53 + 1})
    assert rig.log == [[EXACT["money"], EXACT["at"]]]


def test_a_long_integer_keeps_its_digits_without_any_other_special_value(rig):
    assert run(rig, "order.n = 1; copy = order.id", {"order": {"id": 2**60 + 1}}).variables == {
        "order": {"id": 2**60 + 1, "n": 1},
        "copy": 2**60 + 1,
    }


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("return ids[1]", 2**60 + 2),
        ("ids.shift(); return ids", [2**60 + 2]),
        ("ids.reverse(); return context.ids", [2**60 + 2, 2**60 + 1]),
        ("return ids[0] === ids[1]", False),
        ("return `/orders/${ids[0]}`", f"/orders/{2**60 + 1}"),
        ("return JSON.stringify(ids.slice(1))", f'["{2**60 + 2}"]'),
        ("return doCmd('next', ids[1]) - ids[0]", 2),
    ],
)
def test_long_integers_keep_every_digit_whatever_a_script_does(rig, code, result):
    rig.commands["next"] = lambda number: number + 1
    assert run(rig, code, {"ids": [2**60 + 1, 2**60 + 2]}).variables["lastScriptResult"] == result


def test_lines_that_a_script_filters_keep_their_own_ids_and_round_amounts(rig):
    lines = [{"id": 2**60 + n, "amount": Decimal(f"{n}.00")} for n in (1, 2)]
    code = "lines = lines.filter(line => line.amount > 1); count = 2; doCmd('note', {amount: lines[0].amount})"
    assert repr(run(rig, code, {"lines": lines}).variables) == repr({"lines": lines[1:], "count": 2})
    assert repr(rig.log) == repr([{"amount": Decimal("2.00")}])


def test_two_decimals_that_a_script_cannot_tell_apart_are_not_guessed(rig):
    run(rig, "copy = sums[1]", {"sums": [Decimal("12345678901234567.88"), Decimal("12345678901234567.89")]})
    assert [error.code for error in rig.odf.errors()] == ["INEXACT_NUMBER"]


def test_camundas_result_variable_takes_the_value_of_an_expression(rig):
    adding = script("s", "a + 2", **{"camunda:resultVariable": "sum"})
    assert rig.load(process(adding)).run({"a": 1}).variables == {"a": 1, "sum": 3}


@pytest.mark.parametrize("answer", ["false", "FALSE", "No"])
def test_a_typed_no_never_passes_for_true(rig, answer):
    assert rig.load(process(notes("ask", "pay"), when("ask", "pay", "${approved}"))).run({"approved": answer})
    assert (rig.log, [error.code for error in rig.odf.errors()]) == (["ask"], ["TypeError"])


@pytest.mark.parametrize(
    "leak",
    [
        "globalThis.left = 1",
        "Object.prototype.left = 1",
        "Math.left = 1",
        "const m = Math; m.left = 1",
        "Object.getPrototypeOf({}).left = 1",
        "({})['__pro' + 'to__'].left = 1",
        "Object.assign(logger, {left: 1})",
        "[].map.left = 1",
    ],
)
def test_no_run_leaves_anything_for_the_next(rig, leak):
    look = "seen = [typeof left, ({}).left, Math.left, logger.left, [].map.left].join('')"
    rig.load(process(script("s", f"{look}; try {{ {leak} }} catch {{}}"), script("t", look), flows("s t")))
    assert [rig.run().variables["seen"] for _ in range(2)] == ["undefined"] * 2


def test_a_script_has_no_way_to_files_or_the_network(rig):
    code = "return [typeof require, typeof std, typeof os, typeof fetch, typeof process, typeof XMLHttpRequest]"
    assert run(rig, code).variables["lastScriptResult"] == ["undefined"] * 6


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("while (true) { try { while (true); } catch (e) {} }", "SCRIPT_TIMEOUT"),
        ("/(a+)+$/.test('a'.repeat(50) + 'b')", "SCRIPT_TIMEOUT"),
        ("const all = []; while (true) all.push('x'.repeat(1e6) + all.length)", "SCRIPT_MEMORY"),
        ("(function down() { down() })()", "RangeError"),
        ("total = 1 / undefined", "TypeError"),
        ("loop = {}; loop.self = loop", "TypeError"),
        ("half = '\\ud800'", "TypeError"),
        ("context = {...context, b: 1}", "TypeError"),
        ("total = Math.round", "TypeError"),
        ("missing + 1", "ReferenceError"),
        ("throw 'text'", "ScriptError"),
        ("doCmd('no' + 'where')", "UNKNOWN_COMMAND"),
    ],
)
def test_a_script_that_goes_wrong_takes_the_chain_and_the_next_one_runs(rig, code, error):
    work = script("s", f"if (context.bad) {{ spoiled = 1; {code} }}")
    model = process(work, boundary("any", "s", on("error")), flows("start s"))
    rig.load(model, scriptTimeout=0.2 if "TIMEOUT" in error else 60, scriptMemory=16)
    variables = rig.run({"bad": True}).variables
    assert (variables["_lastError"]["errorCode"], "spoiled" in variables) == (error, False)
    assert rig.run().variables == {}


@pytest.mark.parametrize(
    "failing", ["throw new BpmnError('BAD', 'no good')", "throw BpmnError('BAD')", "context.a.b.c = 1"]
)
def test_an_error_shows_the_scripts_line(rig, failing):
    run(rig, f"let a = 1;\nfunction check() {{\n  {failing};\n}}\ncheck()")
    [error] = rig.odf.errors()
    assert error.trace.startswith(f"model.bpmn, line 5: scriptTask 's'\n    {failing};")
    assert (rig.folder / "model.bpmn").read_text().splitlines()[4].strip() == f"{failing};"


@pytest.mark.parametrize("error", ["new BpmnError('OPEN')", "BpmnError('OPEN')"])
def test_changes_survive_a_bpmn_error(rig, error):
    assert run(rig, f"count = 1; throw {error}").variables == {"count": 1}


def test_a_retry_does_not_repeat_the_commands_that_worked(either):
    def second(arguments):
        either.log.append("second")
        if either.log.count("second") == 1:
            raise ConnectionError("down")
        return Decimal("2.50")

    either.commands["second"] = second
    code = "seen = [Math.random(), Date.now()]; doCmd('note', seen); got = BankLingo.ExecuteCommand('second')"
    assert run(either, code).state == "failed"
    [error] = either.odf.errors()
    assert error.code == "ConnectionError"
    assert "The command 'second' was run by model.bpmn, line 3: scriptTask 's'" in error.trace
    either.clock.advance(60)
    either.odf.retry(error.id)
    variables = either.work().variables
    assert (either.log, variables["got"]) == ([variables["seen"], "second", "second"], Decimal("2.50"))


def test_corrected_data_repeats_only_the_commands_that_it_changes(rig):
    run(
        rig,
        "doCmd('note', 'same'); doCmd('note', account); if (account === 'old') throw new Error()",
        {"account": "old"},
    )
    rig.odf.retry(all=True, set={"account": "new"})
    assert (rig.work().state, rig.log) == ("completed", ["same", "old", "new"])


def test_a_script_can_catch_a_commands_error(either):
    def refuse(arguments):
        either.log.append("refused")
        raise BusinessError("NO", "never")

    either.commands["refuse"] = refuse
    code = (
        "try { doCmd('note', 1); doCmd('refuse') } catch (e) { doCmd('note', [e.code, e.message]) } finally { n = 1 }"
    )
    assert run(either, code).variables == {"n": 1}
    assert either.log == [1, "refused", ["NO", "never"]]


def test_a_script_that_calls_until_it_works_calls_as_often_as_it_takes(rig):
    def flaky(arguments):
        rig.log.append("call")
        return 6 // (len(rig.log) // 3)

    rig.commands["flaky"] = flaky
    assert run(rig, "while (true) { try { got = doCmd('flaky'); break } catch (e) {} }").variables == {"got": 6}
    assert len(rig.log) == 3


def test_a_retry_runs_a_command_again_whose_error_was_caught_and_thrown_on(rig):
    rig.commands["flaky"] = lambda _: rig.log[0]
    run(rig, "try { doCmd('flaky') } catch (e) { doCmd('note', 'failed'); throw e } doCmd('note', 'done')")
    rig.odf.retry(all=True)
    assert (rig.work().state, rig.log) == ("completed", ["failed", "done"])


def test_each_command_of_a_script_has_its_own_idempotency_key_and_keeps_it(rig):
    def call(arguments):
        rig.log.append(current_attempt().idempotency_key)
        return 1 / (len(rig.log) - 2)

    rig.commands["call"] = call
    run(rig, "doCmd('call'); doCmd('call')")
    rig.odf.retry(all=True)
    assert rig.work().state == "completed"
    assert rig.log[0] != rig.log[1] == rig.log[2]


def test_each_line_is_logged_once_however_many_commands_follow(rig):
    lines = []
    sink = logger.add(lambda line: lines.append(line.record["message"]), level="INFO")
    run(rig, "logger.info('{a}', {b: 1}); doCmd('note'); logger.warn('two'); doCmd('note'); console.log('three')")
    logger.remove(sink)
    assert lines == ['{a} {"b":1}', "two", "three"]


def test_a_command_gets_the_whole_context_and_its_result_is_mapped(rig):
    async def price(context):
        return {"price": {"amount": context["n"] * Decimal("1.5")}, "tags": ["a", "b"]}

    rig.commands["price"] = price
    mapped = service("one", "price", OutputMapping='{"total": "price.amount", "tag": "tags[1]", "none": "x.y"}')
    variables = rig.load(process(mapped)).run({"n": 2}).variables
    assert (variables["total"], variables["tag"], variables["none"]) == (Decimal("3.0"), "b", None)
    assert variables["lastServiceResult"]["tags"] == ["a", "b"]


def test_a_person_is_asked_again_when_the_server_script_refused_the_answer(either):
    check = "if (formData.amount < 0) throw new BpmnError('NEGATIVE'); amount = formData.amount"
    either.load(process(element("userTask", "ask", properties(ServerScript=check)))).run()
    assert either.answer("ask", {"amount": -1}).state == "waiting"
    assert either.answer("ask", {"amount": Decimal("1.50")}).variables == {"amount": Decimal("1.50")}


def test_a_script_may_be_a_property(rig):
    rig.load(process(element("scriptTask", "s", properties(Script="return {n: 2}", ResultVariable="got"))))
    assert rig.run().variables == {"got": {"n": 2}}


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("${context.n > 1}", True),
        ("n > 1;", True),
        ("if (n > 1) return false; return true", False),
        ("[n].some(function (one) { return one > 1 })", True),
        ("[]", True),
        ("n - 2", False),
        ("context.unset", False),
    ],
)
def test_the_forms_of_a_condition(rig, text, holds):
    gateway = element("exclusiveGateway", "g", default="g-no")
    rig.load(process(gateway, notes("yes", "no"), flows("start g no"), when("g", "yes", text))).run({"n": 2})
    assert rig.log == ["yes" if holds else "no"]


def test_a_condition_that_assigns_is_an_error(rig):
    rig.load(process(element("exclusiveGateway", "g"), notes("yes"), flows("start g"), when("g", "yes", "n = 1")))
    assert rig.run({"n": 2}).state == "failed"
    assert "to compare, write ==" in rig.odf.errors()[0].message


def test_a_modelled_loop_gets_a_new_idempotency_key_and_a_retry_does_not(rig):
    def call(context):
        rig.log.append(current_attempt().idempotency_key)
        if len(rig.log) == 1:
            raise OSError
        return len(rig.log)

    rig.commands["call"] = call
    again = when("g", "work", "lastServiceResult < 3")
    rig.load(
        process(
            service("work", "call"), element("exclusiveGateway", "g", default="g-end"), again, flows("start work g end")
        )
    )
    rig.run()
    rig.odf.retry(all=True)
    assert rig.work().state == "completed"
    assert rig.log[0] == rig.log[1] != rig.log[2]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("let a = 1;\nlet b = ;\nlet c", r"model.bpmn, line 4: scriptTask 's': SyntaxError"),
        ("if (true) {\n", r"line 4: scriptTask 's': SyntaxError"),
        (
            "\n\nBankLingo.ExecuteCommand('notes', {})",
            r"line 5: scriptTask 's': no command is named 'notes'; did you mean 'note'",
        ),
        ("Promise.resolve().then(() => { a = 1 })", "without promises"),
    ],
)
def test_a_mistake_in_a_script_is_found_at_load(rig, code, message):
    with pytest.raises(UsageError, match=message):
        run(rig, code)


def test_a_script_typed_over_several_lines_of_an_attribute_keeps_them(rig):
    written = properties(Script="CODE").replace(">CODE", ' value="a = 1 // first\nb = 2">')
    assert rig.load(process(element("scriptTask", "s", written))).run().variables == {"a": 1, "b": 2}


@pytest.mark.parametrize("concurrency", [1, 4])
def test_parallel_instances_keep_their_own_working_values_and_share_their_sums(either, concurrency):
    either.commands["book"] = lambda context: either.log.append((context["item"], context["net"]))
    price = script("price", "net = item * 10; if (item == 2) flagged = true; context.sum = (context.sum ?? 0) + net")
    tax = script("tax", "context.net += 1; sum += 1")
    lines = element("subProcess", "lines", each("items"), price, tax, service("book", "book"), flows("price tax book"))
    variables = either.load(process(lines), concurrency=concurrency).run({"items": [1, 2, 3, 1]}).variables
    assert sorted(either.log) == [(1, 11), (1, 11), (2, 21), (3, 31)]
    assert (variables["sum"], variables["flagged"]) == (74, True)
