"""A correction takes its type from the process's input model, or else from each record's own value."""

import json
from datetime import date, datetime
from decimal import Decimal
from typing import Literal
from zoneinfo import ZoneInfo

import pytest
import servers
from bots import join, split, task, throw
from console_site import text
from pydantic import AwareDatetime, BaseModel

from odf.cli.answers import corrections
from odf.core import Process, UsageError

BERLIN = ZoneInfo("Europe/Berlin")
FAIL = task("Fail", lambda bot: throw(OSError("down")))


class Line(BaseModel):
    price: Decimal
    shipped: date | None = None


class Invoice(BaseModel):
    number: str | None = None
    pay_by: date | None = None
    discount: Decimal | None = None
    seen: AwareDatetime | None = None
    level: Literal[1, 2] = 1
    lines: list[Line] = []


@pytest.fixture
def site(serve, start):
    lines = Process("lines", [split([{"number": 7}]), FAIL, join([])], input=Invoice)
    processes = Process("typed", [FAIL], input=Invoice), Process("free", [FAIL]), lines
    return serve(start(*processes, errorHandlingModule="persisting"))


def failed(site, process, *rows):
    site.odf.submit(process, rows)
    site.odf.run_until_idle()
    return [error.record for error in site.odf.errors(process)]


def in_console(site, typed):
    client = site.user()
    client.cookies["zone"] = "Europe/Berlin"
    address = f"/errors/confirm?action=retry&group={site.odf.errors()[0].group}"
    page = client.send_form(address, {f"field.set.{name}".rstrip("."): value for name, value in typed.items()})
    servers.wait_for(lambda: page.is_error or not site.odf.count_errors())
    return text(page, "//p[@class='problem']")


def by_command(site, typed):
    try:
        site.odf.retry(all=True, set=corrections(tuple(f"{name}={value}" for name, value in typed.items())))
    except UsageError as error:
        return str(error)


def by_api(site, typed):
    given = {name: json.loads(value) if value[:1] == "[" else value for name, value in typed.items()}
    return site.program().post("/api/errors/retry", json={"all": True, "set": given}).json().get("detail")


every_way = pytest.mark.parametrize("correct", [in_console, by_command, by_api])


def variables(site, records, name):
    return [repr(site.odf.record(record).variables[name]) for record in records]


@every_way
@pytest.mark.parametrize("count", [1, 2])
def test_an_empty_variable_takes_the_models_type(site, correct, count):
    records = failed(site, "typed", *[{}] * count)
    lines = '[{"price": 2, "shipped": "2030-01-02"}]'
    assert not correct(site, {"number": "4711", "pay_by": "2030-01-31", "discount": "5", "level": "2", "lines": lines})
    wanted = {"number": "4711", "pay_by": date(2030, 1, 31), "discount": Decimal(5), "seen": None, "level": 2}
    wanted["lines"] = [{"price": Decimal(2), "shipped": date(2030, 1, 2)}]
    assert [repr(site.odf.record(record).variables) for record in records] == [repr(wanted)] * count


@pytest.mark.parametrize("correct", [in_console, by_command])
def test_without_a_model_each_record_keeps_its_own_type_whatever_the_newest_has(site, correct):
    records = failed(site, "free", {"code": "0815"}, {"code": Decimal("1.5")}, {"code": None})
    assert not correct(site, {"code": "4711"})
    assert variables(site, records, "code") == ["'4711'", "Decimal('4711')", "4711"]


def test_a_splits_child_keeps_its_own_type_although_the_model_has_that_name(site):
    records = failed(site, "lines", {})
    in_console(site, {"number": "8"})
    assert variables(site, records, "number") == ["8"]


@every_way
def test_a_change_of_spaces_alone_is_written(site, correct):
    records = failed(site, "free", {"currency": "EUR "})
    correct(site, {"currency": "EUR"})
    assert variables(site, records, "currency") == ["'EUR'"]


@every_way
@pytest.mark.parametrize("process", ["typed", "free"])
def test_a_time_keeps_its_zone(site, correct, process):
    [record] = failed(site, process, {"seen": datetime(2030, 1, 5, 8, tzinfo=ZoneInfo("America/New_York"))})
    correct(site, {"seen": "2030-07-05 09:30"})
    seen = site.odf.record(record).variables["seen"]
    assert (seen.isoformat(), str(seen.tzinfo)) == ("2030-07-05T09:30:00-04:00", "America/New_York")


def test_a_time_that_must_have_a_zone_and_had_no_value_is_in_the_browsers(site):
    [record] = failed(site, "typed", {})
    in_console(site, {"seen": "2030-07-05 09:30"})
    assert site.odf.record(record).variables["seen"] == datetime(2030, 7, 5, 9, 30, tzinfo=BERLIN)


@every_way
@pytest.mark.parametrize(
    ("name", "typed", "hint"),
    [
        ("pay_by", "02/31/2027", "as year-month-day"),
        ("discount", "12,50", "with a point for decimals"),
        ("seen", "2030-01-31", "and a time"),
        ("level", "3", "one of 1, 2"),
        ("lines", '[{"price": 1}, {"price": "a lot"}]', "item 2, in 'price', give a number"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_form_that_is_wanted(site, correct, name, typed, hint):
    failed(site, "typed", {})
    assert hint in correct(site, {name: typed})
    assert site.odf.count_errors() == 1


@pytest.mark.parametrize("typed", ["null", "[1]", "{", '{"pay_by": 5}'])
def test_other_fields_take_only_an_object_that_fits(site, typed):
    failed(site, "typed", {})
    assert "give a" in in_console(site, {"": typed}).lower()
