import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import uuid4

import pytest
from shop import Colour, Customer, Order, OrderLine, Sample
from sqlalchemy import JSON, CheckConstraint, delete, func, select
from sqlalchemy.orm import Mapped, aliased, mapped_column

from odf.core import OdfFrameworkException
from odf.transaction import TransactionalEntity

VALUES = {
    "text": 'Zoë\'s 100% {?} "x" 🧾',
    "short": "007",
    "whole": -(2**63),
    "real": 0.1,
    "flag": False,
    "exact": Decimal("12345678901234567.89"),
    "money": Decimal("12.50"),
    "instant": datetime(2030, 3, 31, 2, 30, 0, 5, timezone(timedelta(hours=5, minutes=45))),
    "day": date(2030, 2, 28),
    "hour": time(23, 59, 1),
    "span": timedelta(days=2, seconds=3),
    "blob": b"\0\xff",
    "token": uuid4(),
    "colour": Colour.GREEN,
    "document": {"b": [1, None, "1.0"], "a": {}},
}


def test_every_kind_of_value_comes_back_as_it_went_in(shop):
    samples = shop.repository(Sample)
    full, empty = samples.create(Sample(**VALUES)), samples.create(Sample())
    for found in (samples.get(full.uuid), samples.first()):
        assert {key: getattr(found, key) for key in VALUES} == VALUES
        assert all(type(getattr(found, key)) is type(value) for key, value in VALUES.items())
    assert {getattr(samples.get(empty.uuid), key) for key in VALUES} == {None}
    for key, value in VALUES.items():
        if key != "document":
            assert samples.count(getattr(Sample, key) == value) == samples.count(getattr(Sample, key).in_([value])) == 1
    assert samples.count(Sample.document["b"][0].as_integer() == 1, Sample.text.contains("100%", autoescape=True)) == 1


def test_defaults_use_the_engines_clock_and_a_change_inside_json_is_saved(shop, clock):
    samples, began = shop.repository(Sample), clock.now()
    sample = samples.get(samples.create(Sample(document={"seen": []}, money=3)).uuid)
    assert (sample.level, sample.created, sample.changed, str(sample.money)) == (7, began, None, "3.00")
    clock.advance(60)
    sample.document["seen"].append(1)
    samples.update(sample)
    assert (samples.first().document, samples.first().changed) == ({"seen": [1]}, began + timedelta(minutes=1))


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        ("exact", 0.1, "float, not Decimal"),
        ("exact", Decimal("NaN"), "out of range"),
        ("money", Decimal("1.005"), "can't hold exactly"),
        ("money", Decimal("10000"), "can't hold exactly"),
        ("instant", datetime(2030, 1, 1), "no time zone"),
        ("day", datetime(2030, 1, 1, tzinfo=UTC), "is a datetime"),
        ("whole", "1", "str, not int"),
        ("whole", 2**63, "64 bits"),
        ("real", float("nan"), "NaN"),
        ("short", "four", "takes 3"),
        ("text", "a\0b", "NUL"),
        ("text", "a\ud800", "surrogates"),
        ("hour", time(9, tzinfo=UTC), "has a time zone"),
        ("span", timedelta.max, "out of range"),
        ("token", "junk", "badly formed"),
        ("colour", "BLUE", "not one of RED, GREEN"),
        ("document", {1, 2}, "set"),
    ],
)
def test_a_value_that_would_not_come_back_is_refused_by_name(shop, key, value, reason):
    with pytest.raises(OdfFrameworkException, match=f"Sample.{key} can't be stored: .*{reason}"):
        shop.repository(Sample).create(Sample(**{key: value}))
    assert shop.repository(Sample).count() == 0


def test_a_missing_value_fails_the_step_and_names_the_field(run):
    odf = run(lambda step: step.customers.create(Customer()) and None, errorHandlingModule="persisting")
    assert "Customer.name can't be stored: needs a value" in odf.errors()[0].message


def test_queries_treat_decimals_as_exact_numbers(shop):
    chance = random.Random(1)
    prices = [Decimal(chance.randint(-(10**digits), 10**digits)).scaleb(-2) for digits in [1, 3, 5, 20] * 10]
    prices += [Decimal("12345678901234567.89"), Decimal("12345678901234567.88")]
    shop.repository(Order).create(Order(lines=[OrderLine(price=price, quantity=3) for price in prices]))
    lines, amount = shop.repository(OrderLine), OrderLine.price * OrderLine.quantity
    assert [line.price for line in lines.find(order_by=OrderLine.price.desc())] == sorted(prices, reverse=True)
    for bound in [*prices[::7], prices[-1], 9, 0.5]:
        assert lines.count(OrderLine.price > bound) == sum(price > bound for price in prices)
        assert lines.count(amount <= bound) == sum(price * 3 <= bound for price in prices)
    assert lines.count(OrderLine.price == Decimal("12345678901234567.8900")) == 1
    assert lines.count(func.abs(OrderLine.price) < Decimal(10)) == sum(abs(price) < 10 for price in prices)
    totals = select(func.sum(amount), func.min(OrderLine.price), func.max(OrderLine.price))
    assert lines.query(totals.having(func.sum(OrderLine.quantity) > 5)) == [(sum(prices) * 3, min(prices), max(prices))]
    inner = select(OrderLine.price).subquery()
    assert lines.query(select(inner.c.price).order_by(inner.c.price).limit(3)) == [(one,) for one in sorted(prices)[:3]]
    assert lines.query(select(amount.label("a")).order_by("a").limit(3)) == [(one * 3,) for one in sorted(prices)[:3]]


def test_instants_compare_across_time_zones(shop):
    samples, noon = shop.repository(Sample), datetime(2030, 1, 1, 12, tzinfo=UTC)
    for hours, offset in ((1, -8), (0, 9), (2, 0)):
        samples.create(
            Sample(whole=hours, instant=(noon + timedelta(hours=hours)).astimezone(timezone(timedelta(hours=offset))))
        )
    assert [one.whole for one in samples.find(Sample.instant > noon, order_by=Sample.instant)] == [1, 2]


def test_joins_aliases_and_subqueries_use_the_use_cases_tables(shop):
    orders, ada = shop.repository(Order), Customer(name="Ada")
    orders.create(Order(note="a", customer=ada, lines=[OrderLine(price=5), OrderLine(price=6)]))
    orders.create(Order(note="b", customer_uuid=ada.uuid))
    other = aliased(Order)
    siblings = select(other).join(Order, Order.customer_uuid == other.customer_uuid).where(Order.note > other.note)
    assert [order.note for order in orders.query(siblings)] == ["a"]
    assert [order.note for order in orders.query(select(Order).join(Order.lines))] == ["a"]
    assert [order.note for order in orders.find(~Order.lines.any(), Order.customer == ada)] == ["b"]
    with pytest.raises(OdfFrameworkException, match="a query is a select"):
        orders.query(delete(Order))


def test_a_uuid_may_be_given_as_text(shop):
    samples, token = shop.repository(Sample), uuid4()
    samples.create(Sample(token=str(token)))
    assert samples.first(Sample.token == str(token)).token == token


class Offer(TransactionalEntity):
    price: Mapped[Decimal] = mapped_column(CheckConstraint("price > 0 AND price < 100"))
    taken: Mapped[bool] = mapped_column(server_default="false")
    share: Mapped[str] = mapped_column(server_default="100%")


def test_checks_and_server_defaults_mean_what_they_say(shop):
    offers = shop.repository(Offer)
    offers.create(Offer(price=Decimal(9)))
    for price in ("0.00", "100.0"):
        with pytest.raises(Exception, match="ck__"):
            offers.create(Offer(price=Decimal(price)))
    assert [(one.price, one.taken, one.share) for one in offers.find()] == [(9, False, "100%")]


class Basket(TransactionalEntity):
    content: Mapped[dict] = mapped_column(JSON, default={"items": []})


def test_entities_do_not_share_a_default(shop):
    baskets = shop.repository(Basket)
    baskets.create(Basket()).content["items"].append("tea")
    assert baskets.create(Basket()).content == {"items": []}


def test_a_change_from_one_to_true_inside_json_is_saved(shop):
    samples = shop.repository(Sample)
    sample = samples.create(Sample(document={"paid": 1}))
    sample.document["paid"] = True
    samples.update(sample)
    assert samples.first().document["paid"] is True


def test_a_key_that_cannot_be_stored_finds_nothing(shop):
    assert shop.repository(Sample).get("a\0b") is None
