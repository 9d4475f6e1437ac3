"""What SQLAlchemy allows, and would lose or misplace a write here."""

from decimal import Decimal

import pytest
from shop import Customer, Order
from sqlalchemy import Column, ForeignKey, Table, event, select, update
from sqlalchemy.orm import Mapped, load_only, mapped_column, object_session, relationship

from odf.core import BotTask, OdfFrameworkException
from odf.entities import Repository, TransactionalEntity


class Site(TransactionalEntity):
    size: Mapped[Decimal | None]


class Quote(TransactionalEntity):
    items: Mapped[list["Item"]] = relationship(cascade="all, delete-orphan")
    site_uuid: Mapped[str | None] = mapped_column(ForeignKey("site.uuid"))
    site: Mapped[Site | None] = relationship(cascade="all, delete-orphan", single_parent=True)
    seen_at: Mapped[list[Site]] = relationship(secondary="visit", backref="visitors")


class Item(TransactionalEntity):
    quote_uuid: Mapped[str] = mapped_column(ForeignKey("quote.uuid"), primary_key=True)
    n: Mapped[int] = mapped_column(primary_key=True)
    text: Mapped[str | None]


Table("visit", Quote.metadata, Column("quote", ForeignKey("quote.uuid")), Column("site", ForeignKey("site.uuid")))


@pytest.fixture
def quotes(shop):
    quotes = shop.repository(Quote)
    quotes.create(Quote(uuid="a", items=[Item(n=1, text="old")], site=Site()))
    quotes.create(Quote(uuid="b"))
    return quotes


def test_an_entity_that_was_read_without_its_version_cannot_be_changed(shop):
    customers = shop.repository(Customer)
    customers.create(Customer(name="Ada"))
    [ada] = customers.query(select(Customer).options(load_only(Customer.visits)))
    ada.visits += 1
    with pytest.raises(OdfFrameworkException, match="without its row_version"):
        customers.update(ada)


def test_a_script_can_put_a_value_right_and_cannot_repeat_a_stale_write(shop):
    customers = shop.repository(Customer)
    mine = customers.create(Customer(name="Ada"))
    stale = customers.get(mine.uuid)
    mine.name, mine.visits = "Bea", "one"
    with pytest.raises(OdfFrameworkException, match="can't be stored"):
        customers.update(mine)
    mine.visits = 1
    customers.update(mine)
    for _ in range(2):
        stale.visits = 9
        with pytest.raises(OdfFrameworkException, match="changed"):
            customers.update(stale)
    assert [(one.name, one.visits) for one in customers.find_all()] == [("Bea", 1)]


def test_a_row_whose_key_holds_its_parents_is_replaced_and_not_moved(quotes):
    other = quotes.get("b")
    with pytest.raises(AttributeError, match="can't move"):
        other.items.append(quotes.get("a").items[0])
    quote = quotes.get("a")
    quote.items = [Item(n=1)]
    quotes.update(quote)
    assert [(one.text, one.row_version) for one in quotes.get("a").items] == [(None, 2)]


def test_a_deleted_entity_leaves_its_links(shop, quotes):
    quote = quotes.get("b")
    quote.seen_at.append(Site())
    quotes.update(quote)
    shop.repository(Site).delete(quote.seen_at[0])
    assert quote.seen_at == quotes.get("b").seen_at == []


@pytest.mark.parametrize("is_new", [True, False])
def test_a_link_that_the_step_has_made_goes_with_its_deleted_entity(run, is_new):
    class Prepare(BotTask):
        def __init__(self, quotes: Repository[Quote]):
            self.quotes = quotes

        def run(self):
            self.quotes.create(Quote(uuid="a", site=Site()))
            self.quotes.create(Quote(uuid="b"))

    class Link(Prepare):
        def run(self):
            site, quote = self.quotes.get("a").site, self.quotes.create(Quote()) if is_new else self.quotes.get("b")
            quote.seen_at.append(site)
            self.quotes.delete(quote)
            assert site.visitors == []

    assert run(Prepare, Link).repository(Site).first().visitors == []


def test_a_value_in_sql_is_refused(shop):
    with pytest.raises(OdfFrameworkException, match=r"Site\.size can't be stored"):
        shop.repository(Site).create(Site(size=Site.size * 2))


def test_a_delete_through_the_session_is_saved(run):
    def delete(step):
        object_session(ada := step.customers.first()).delete(ada)

    assert (
        run(lambda step: step.customers.create(Customer(name="Ada")) and None, delete).repository(Customer).count() == 0
    )


def test_an_unguarded_update_in_an_event_is_refused(shop):
    def count(mapper, connection, order):
        connection.execute(update(Customer.__table__).values(visits=1))

    event.listen(Order, "after_insert", count)
    try:
        with pytest.raises(OdfFrameworkException, match="could be overwritten"):
            shop.repository(Order).create(Order())
    finally:
        event.remove(Order, "after_insert", count)
