"""A query has one answer, whichever database gives it."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from shop import Customer, Order, OrderLine, Sample
from sqlalchemy import Date, case, cast, exists, extract, func, select

from odf.core import OdfFrameworkException

LATE = datetime(2030, 1, 31, 23, 30, tzinfo=UTC)
DAY = timedelta(days=1)


@pytest.fixture
def samples(shop):
    samples = shop.repository(Sample)
    rows = [("apple", "10.10", 0), ("Apple [*?]", "9", 1), ("C:\\new_1%", "2.675", 40)]
    for whole, (text, exact, days) in enumerate(rows, 1):
        instant = LATE + days * DAY
        samples.create(Sample(whole=whole, text=text, exact=Decimal(exact), instant=instant, day=instant.date()))
    return samples


def matching(samples, *criteria):
    return [one.whole for one in samples.find(*criteria)]


def test_null_sorts_below_every_value(shop, samples):
    samples.create(Sample())
    assert [one.whole for one in samples.find(order_by=Sample.exact)] == [None, 3, 2, 1]
    assert samples.first(order_by=Sample.instant.desc()).whole == 3
    assert samples.first(order_by=Sample.instant.desc().nulls_first()).whole is None
    ranks = [func.rank().over(order_by=one) for one in (Sample.day, Sample.day.desc(), Sample.day.asc().nulls_last())]
    assert samples.query(select(*ranks).order_by(Sample.whole).limit(1)) == [(1, 4, 4)]
    shop.repository(Order).create(Order(note="a", customer=Customer(name="Ada")))
    shop.repository(Order).create(Order(note="b"))
    assert samples.query(select(Order.note).outerjoin(Order.customer).order_by(Customer.name)) == [("b",), ("a",)]


@pytest.mark.parametrize(
    ("criterion", "expected"),
    [
        (Sample.text.startswith("App"), [2]),
        (Sample.text.not_like("a%"), [2, 3]),
        (Sample.text.ilike("APP__"), [1]),
        (~Sample.text.icontains("PPL"), [3]),
        (Sample.text.contains("[*?]"), [2]),
        (Sample.text.contains("*p"), []),
        (Sample.text.startswith("C:\\"), [3]),
        (Sample.text.contains("_", autoescape=True), [3]),
        (Sample.text.like("%!%", escape="!"), [3]),
        (Sample.text.regexp_match("^[aC]"), [1, 3]),
        (func.substr(Sample.text, 2, 2) == "pp", [1, 2]),
        (Sample.exact.in_([9, Decimal("10.1")]), [1, 2]),
        (select(func.max(Sample.exact)).correlate(None).scalar_subquery() > 9, [1, 2, 3]),
        (Sample.exact.in_(select(func.max(Sample.exact)).correlate(None)), [1]),
        (exists(select(OrderLine.price)), []),
        (Sample.instant + DAY > LATE + DAY, [2, 3]),
        (Sample.instant - LATE > 2 * DAY, [3]),
        (Sample.day - date(2030, 1, 1) == 31, [2]),
        (cast(Sample.instant, Date) == date(2030, 1, 31), [1]),
    ],
    ids=str,
)
def test_a_criterion_finds_the_same_rows(samples, criterion, expected):
    assert matching(samples, criterion) == expected


@pytest.mark.sqlite_only
def test_letter_case_is_not_only_english(samples):
    samples.create(Sample(whole=4, text="ÉMILE"))
    assert matching(samples, Sample.text.ilike("ém%")) == matching(samples, func.lower(Sample.text) == "émile") == [4]


def test_decimals_stay_exact_in_functions_and_windows(samples):
    running = func.sum(Sample.exact).over(order_by=Sample.whole)
    rows = samples.query(select(running, func.round(Sample.exact, 2), Sample.exact * 1.5).order_by(Sample.whole))
    assert rows[-1] == (Decimal("21.775"), Decimal("2.68"), Decimal("4.0125"))
    some = Sample.whole < 3
    totals = select(func.sum(Sample.exact).filter(some), func.avg(Sample.exact).filter(some))
    assert samples.query(totals) == [(Decimal("19.1"), Decimal("9.55"))]
    unless_second = case((Sample.whole == 2, 0), else_=Sample.exact)
    assert samples.query(select(func.sum(unless_second))) == [(Decimal("12.775"),)]
    assert matching(samples, unless_second > 3) == [1]


def test_orders_sort_by_a_sum_in_a_subquery(shop):
    orders = shop.repository(Order)
    for price in (100, 9, 20):
        orders.create(Order(note=str(price), lines=[OrderLine(price=price)]))
    total = select(func.sum(OrderLine.price)).where(OrderLine.order_uuid == Order.uuid).scalar_subquery()
    assert [order.note for order in orders.find(order_by=total)] == ["9", "20", "100"]


def test_now_is_the_use_cases_clock_at_each_call(samples, clock):
    samples.create(Sample(whole=4))
    for expected in ([], [1, 2, 3, 4]):
        assert matching(samples, Sample.created < func.now() - DAY) == expected
        clock.advance(2 * 86400)


def test_days_are_those_of_utc_in_any_time_zone_of_the_server(monkeypatch, request):
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    parts = select(func.date(Sample.instant), extract("hour", Sample.instant)).where(Sample.whole == 1)
    assert request.getfixturevalue("samples").query(parts) == [(date(2030, 1, 31), 23)]


def test_rows_group_by_an_expression_with_a_value_in_it(samples):
    for bound, expected in ((1, [(False, 1), (True, 2)]), (2, [(False, 2), (True, 1)])):
        above = Sample.exact > 5 * bound
        assert samples.query(select(above, func.count()).group_by(above).order_by(above)) == expected


def test_no_value_of_one_call_reaches_the_next(samples):
    for whole, exact in ((1, 10), (2, 9), (3, 2), (1, 10)):
        near = (Sample.exact >= exact, Sample.exact - 1 < exact, Sample.whole.in_([whole] * whole))
        assert matching(samples, *near) == [whole]
    assert [matching(samples, Sample.exact.in_(some)) for some in ([9], [1, 2], [])] == [[2], [], []]
    assert [len(samples.find(limit=limit)) for limit in (1, 2, None, 0)] == [1, 2, 3, 0]


@pytest.mark.parametrize(
    "criterion",
    [
        Sample.whole == "2",
        Sample.text.in_([5]),
        Sample.uuid == UUID(int=1),
        Sample.instant > date(2030, 2, 1),
        Sample.day.between(LATE, LATE),
    ],
    ids=str,
)
def test_a_value_of_another_type_is_refused_by_name(shop, criterion):
    with pytest.raises(OdfFrameworkException, match=r"compares sample\.\w+ \(\w+\) with a value of type"):
        shop.repository(Sample).find(criterion)


def test_entities_with_a_json_column_can_be_distinct(samples):
    assert len(samples.query(select(Sample).distinct())) == 3
