"""What a model can have because a real SQLAlchemy session holds it."""

import threading
from decimal import Decimal

import pytest
from shop import Customer, Order, OrderLine, Sample
from sqlalchemy import Column, ForeignKey, Table, create_engine, event, func, select, text
from sqlalchemy.exc import DBAPIError, InvalidRequestError
from sqlalchemy.orm import (
    Mapped,
    Session,
    column_property,
    defer,
    joinedload,
    mapped_column,
    object_session,
    raiseload,
    relationship,
    selectinload,
    validates,
)

from odf.core import BotTask, OdfFrameworkException, Process
from odf.entities import Repository, TransactionalEntity, report_engine


class Supplier(TransactionalEntity):
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    large_bills: Mapped[list["Bill"]] = relationship(
        primaryjoin="and_(Supplier.id == Bill.supplier_id, Bill.amount > 99)", viewonly=True
    )
    latest_number: Mapped[str | None] = mapped_column(ForeignKey("bill.number"))
    latest: Mapped["Bill | None"] = relationship(foreign_keys=latest_number)
    bills: Mapped[list["Bill"]] = relationship(
        back_populates="supplier", cascade="all, delete-orphan", foreign_keys="Bill.supplier_id"
    )

    @validates("bills")
    def _check(self, key, bill):
        if bill.amount <= 0:
            raise ValueError("the amount must be positive")
        return bill


class Bill(TransactionalEntity):
    number: Mapped[str] = mapped_column(primary_key=True)
    amount: Mapped[Decimal] = mapped_column()
    twice = column_property(amount + amount)
    supplier_id: Mapped[int | None] = mapped_column(ForeignKey("supplier.id"))
    supplier: Mapped[Supplier | None] = relationship(back_populates="bills", foreign_keys=supplier_id)
    topics: Mapped[set["Topic"]] = relationship(secondary="bill_topic", back_populates="bills")


class Topic(TransactionalEntity):
    bills: Mapped[list[Bill]] = relationship(secondary="bill_topic", back_populates="topics", passive_deletes=True)


Table(
    "bill_topic",
    Bill.metadata,
    Column("bill_number", ForeignKey("bill.number"), primary_key=True),
    Column("topic_uuid", ForeignKey("topic.uuid", ondelete="CASCADE"), primary_key=True),
)


class Rate(TransactionalEntity):
    currency: Mapped[str] = mapped_column(primary_key=True)
    year: Mapped[int] = mapped_column(primary_key=True)
    value: Mapped[Decimal]
    seen: Mapped[str | None]


class Payment(TransactionalEntity):
    kind: Mapped[str]
    amount: Mapped[Decimal]
    __mapper_args__ = {"polymorphic_on": "kind", "polymorphic_identity": "cash"}  # noqa: RUF012


class Cheque(Payment):
    bank: Mapped[str | None]


class Wire(Payment):
    __tablename__ = "wire"
    iban: Mapped[str]


class Receipt(TransactionalEntity):
    wire_uuid: Mapped[str] = mapped_column(ForeignKey("wire.uuid"))


class Books(BotTask):
    def __init__(
        self,
        suppliers: Repository[Supplier],
        bills: Repository[Bill],
        topics: Repository[Topic],
        rates: Repository[Rate],
        payments: Repository[Payment],
        receipts: Repository[Receipt],
    ):
        self.suppliers, self.bills, self.topics = suppliers, bills, topics
        self.rates, self.payments, self.receipts = rates, payments, receipts

    def run(self):
        Books.work(self)


@pytest.fixture
def step(start):
    """Run a function of the `Books` task as the one step of a new transaction."""

    def step(work):
        Books.work = work
        step.odf.submit("p", [{}])
        step.odf.run_until_idle()

    step.odf = start(Process("p", [Books], concurrency=2))
    return step


def acme(*amounts):
    return Supplier(name="Acme", bills=[Bill(number=f"b{amount}", amount=amount) for amount in amounts])


def test_an_integer_key_is_known_in_the_step_and_never_given_twice(step, start):
    keys = []

    def create(books):
        for _ in range(70):
            keys.append(books.suppliers.create(acme()).id)
        books.bills.create(Bill(number=str(keys[-1]), amount=1, supplier_id=keys[-1]))

    step(create)
    step(create)
    step.odf = start(Process("p", [Books]))
    step(create)
    assert [one.id for one in step.odf.repository(Supplier).find_all()] == keys == sorted(set(keys))
    assert step.odf.repository(Bill).get(keys[-1]).supplier.id == keys[-1]


def test_a_key_of_several_columns(step):
    step(lambda books: [books.rates.create(Rate(currency="EUR", year=year, value=1)) for year in (2030, 2031)])
    step(lambda books: setattr(books.rates.get(("EUR", 2031)), "value", 2))
    rates = step.odf.repository(Rate)
    assert [(one.year, one.value, one.row_version) for one in rates.find_all()] == [(2030, 1, 1), (2031, 2, 2)]
    assert rates.get(("EUR", 1999)) is None
    with pytest.raises(TypeError, match=r"\(currency, year\)"):
        rates.get("EUR")
    with pytest.raises(AttributeError, match="can't be changed"):
        rates.get(("EUR", 2030)).year = 2040
    with pytest.raises(OdfFrameworkException, match=r"Rate\.year can't be stored: needs a value"):
        rates.create(Rate(currency="USD", value=1))


def test_a_key_that_is_given_late_reaches_the_rows_that_point_at_it(step):
    def create(books):
        supplier = books.suppliers.create(Supplier(name="Acme", latest=Bill(amount=1)))
        supplier.latest.number = "late"

    step(create)
    assert step.odf.repository(Supplier).first().latest.number == "late"


def test_rows_that_point_at_each_other_are_written_and_deleted_in_one_step(step):
    def create(books):
        supplier = books.suppliers.create(acme(1, 2))
        supplier.latest = supplier.bills[1]

    step(create)
    assert step.odf.repository(Supplier).first().latest.supplier.name == "Acme"
    step(lambda books: books.suppliers.delete(books.suppliers.first()))
    assert step.odf.repository(Bill).count() == 0


def test_a_validator_on_a_relationship_refuses_from_either_side_and_nothing_of_it_is_stored(step):
    def add(books):
        supplier = books.suppliers.create(acme(5))
        for bad in (
            lambda: supplier.bills.append(Bill(number="x", amount=-1)),
            lambda: Bill(number="y", amount=0, supplier=supplier),
            lambda: acme(-1),
        ):
            with pytest.raises(ValueError, match="must be positive"):
                bad()

    step(add)
    assert [one.number for one in step.odf.repository(Bill).find_all()] == ["b5"]


def test_many_to_many(step):
    def tag(books):
        books.bills.get("b1").topics |= {books.topics.get("rent"), Topic(uuid="tax")}
        books.topics.get("rent").bills.append(books.bills.get("b2"))
        assert [one.number for one in books.topics.get("rent").bills] == ["b1", "b2"]
        with pytest.raises(OdfFrameworkException, match="written to"):
            books.bills.find(Bill.topics.any())

    def topics():
        return {bill.number: sorted(one.uuid for one in bill.topics) for bill in step.odf.repository(Bill).find_all()}

    step(lambda books: (books.suppliers.create(acme(1, 2)), books.topics.create(Topic(uuid="rent"))))
    step(tag)
    assert topics() == {"b1": ["rent", "tax"], "b2": ["rent"]}
    assert [one.number for one in step.odf.repository(Bill).find(Bill.topics.any(Topic.uuid == "tax"))] == ["b1"]
    step(lambda books: books.bills.get("b1").topics.remove(books.topics.get("rent")))
    step(lambda books: books.topics.delete(books.topics.get("tax")))
    assert topics() == {"b1": [], "b2": ["rent"]}


def test_two_steps_that_make_one_link_at_once_both_succeed(step):
    both_have_read, runs = threading.Barrier(2), []

    def tag(books):
        bill, topic = books.bills.get("b1"), books.topics.get("rent")
        runs.append(1)
        if not bill.topics:
            both_have_read.wait(60)
        bill.topics.add(topic)

    step(lambda books: (books.suppliers.create(acme(1)), books.topics.create(Topic(uuid="rent"))))
    step.odf.submit("p", [{}])
    step(tag)
    assert (len(runs), len(step.odf.repository(Bill).get("b1").topics)) == (3, 1)


def test_a_purge_takes_a_transactions_links_and_subclass_rows_and_keeps_what_others_need(step, clock):
    def first(books):
        books.bills.create(Bill(number="old", amount=1, topics={Topic(uuid="rent"), Topic(uuid="tax")}))
        books.payments.create(Wire(uuid="needed", amount=1, iban="A"))
        books.payments.create(Wire(uuid="spent", amount=2, iban="B"))

    def second(books):
        books.bills.create(Bill(number="new", amount=1, topics={books.topics.get("rent")}))
        books.receipts.create(Receipt(wire_uuid="needed"))

    step(first)
    clock.advance(100)
    step(second)
    step.odf.purge(50, entities=True)
    [topic], [wire] = step.odf.repository(Topic).find_all(), step.odf.repository(Payment).find_all()
    assert (topic.uuid, topic.transaction_uuid, [one.number for one in topic.bills]) == ("rent", None, ["new"])
    assert (wire.iban, wire.transaction_uuid) == ("A", None)


def test_subclasses_in_one_table_and_in_their_own(step):
    def create(books):
        for payment in (Payment(amount=1), Cheque(amount=2, bank="Ours"), Wire(uuid="w", amount=3, iban="DE1")):
            books.payments.create(payment)

    step(create)
    stale = step.odf.repository(Wire).first(Wire.iban == "DE1")
    step(lambda books: setattr(books.payments.get("w"), "iban", "DE2"))
    payments = step.odf.repository(Payment)
    assert [(type(one), one.kind) for one in payments.find_all()] == [
        (Payment, "cash"),
        (Cheque, "Cheque"),
        (Wire, "Wire"),
    ]
    assert (step.odf.repository(Cheque).count(), step.odf.repository(Cheque).get("w")) == (1, None)
    assert step.odf.show(stale.transaction_uuid).entities["Wire"][0]["iban"] == "DE2"
    stale.iban = "lost"
    with pytest.raises(OdfFrameworkException, match="changed or deleted by someone else"):
        payments.update(stale)
    step(lambda books: books.payments.delete(books.payments.get("w")))
    assert payments.query(select(func.sum(Payment.amount))) == [(3,)]


@pytest.mark.slow
def test_a_copy_takes_links_subclasses_and_the_next_integer_key(start, tmp_path, postgres_url):
    odf = start(Process("p", [Books]), dataDir=tmp_path / "own", databaseUrl=None)
    first = odf.repository(Supplier).create(Supplier(name="A", bills=[Bill(number="1", amount=1, topics={Topic()})]))
    odf.repository(Payment).create(Wire(amount=3, iban="DE1"))
    odf.copy(postgres_url)
    copy = start(Process("p", [Books]), databaseUrl=postgres_url)
    assert (len(copy.repository(Bill).get("1").topics), copy.repository(Payment).first().iban) == (1, "DE1")
    assert copy.repository(Supplier).create(acme()).id > first.id


@pytest.mark.parametrize("option", [selectinload, joinedload])
def test_loader_options(step, option):
    def read(books):
        [supplier] = books.suppliers.query(select(Supplier).options(option(Supplier.bills).defer(Bill.amount)))
        assert "amount" not in vars(vars(supplier)["bills"][0])
        assert sorted((one.amount, one.twice) for one in supplier.bills) == [(9, 18), (100, 200)]
        assert [one.number for one in supplier.large_bills] == ["b100"]

    step(lambda books: books.suppliers.create(acme(100, 9)))
    step(read)
    [bill, _] = step.odf.repository(Bill).query(select(Bill).options(raiseload(Bill.supplier), defer(Bill.amount)))
    with pytest.raises(InvalidRequestError, match="lazy='raise'"):
        bill.supplier  # noqa: B018


def test_a_join_condition_of_its_own_is_a_query(step):
    def read(books):
        supplier = books.suppliers.first()
        supplier.bills[0].amount = 500
        with pytest.raises(OdfFrameworkException, match="written to 'bill'"):
            supplier.large_bills  # noqa: B018

    step(lambda books: books.suppliers.create(acme(9)))
    step(read)


@pytest.mark.parametrize(
    ("target", "name", "listener"),
    [
        (Rate, "before_insert", lambda mapper, connection, rate: setattr(rate, "seen", "yes")),
        (Session, "before_flush", lambda session, *rest: [setattr(rate, "seen", "yes") for rate in session.new]),
    ],
)
def test_events_are_heard(step, target, name, listener):
    event.listen(target, name, listener)
    try:
        step(lambda books: books.rates.create(Rate(currency="EUR", year=2030, value=1)))
    finally:
        event.remove(target, name, listener)
    assert step.odf.repository(Rate).first().seen == "yes"


@pytest.mark.parametrize("early", [Session.flush, Session.commit, lambda session: session.execute(text("SELECT 1"))])
def test_a_steps_session_writes_nothing_early(step, early):
    with pytest.raises(OdfFrameworkException, match="flushed with the step"):
        step(lambda books: early(object_session(books.suppliers.create(acme(1)))))
    assert step.odf.repository(Bill).count() == 0


def test_a_script_relates_entities_that_it_read_apart(step):
    suppliers, bills, topics = (step.odf.repository(model) for model in (Supplier, Bill, Topic))
    key, _ = suppliers.create(acme(1)).id, topics.create(Topic(uuid="rent"))
    bills.create(Bill(number="b2", amount=2, supplier=suppliers.get(key), topics={topics.get("rent")}))
    other, bill = suppliers.create(acme()), bills.get("b1")
    bill.supplier = suppliers.get(other.id)
    bill.topics.add(topics.get("rent"))
    bills.update(bill)
    assert [[one.number for one in supplier.bills] for supplier in suppliers.find_all()] == [["b2"], ["b1"]]
    assert [one.number for one in topics.get("rent").bills] == ["b1", "b2"]


def test_a_report_reads_in_a_plain_session_and_cannot_write(shop):
    lines = [OrderLine(price=Decimal(price)) for price in ("0.10", "0.20", "10")]
    shop.repository(Order).create(Order(customer=Customer(name="Ada"), lines=lines))
    shop.repository(Sample).create(Sample(document={"a": 1}))
    with Session(report_engine(shop)) as session:
        totals = select(Customer.name, func.sum(OrderLine.price)).join(Customer.orders).join(Order.lines)
        assert session.execute(totals.where(OrderLine.price < 9).group_by(Customer.name)).all() == [
            ("Ada", Decimal("0.30"))
        ]
        assert session.scalar(select(Sample)).document == {"a": 1}
        order = session.scalar(select(Order))
        assert [line.price for line in order.dearest_first] == [10, Decimal("0.20"), Decimal("0.10")]
        order.note = "changed"
        with pytest.raises(DBAPIError, match=r"read-?only"):
            session.commit()


def test_models_work_on_any_other_engine_too():
    engine = create_engine("sqlite://")
    Order.metadata.create_all(engine, [model.__table__ for model in (Customer, Order, OrderLine)])
    with Session(engine) as session:
        session.add(Customer(name="Ada", orders=[Order(note="a")]))
        session.commit()
        session.scalar(select(Order)).note = "b"
        session.commit()
        assert [(one.note, one.customer.name) for one in session.scalars(select(Order))] == [("b", "Ada")]
    engine.dispose()
