"""Entities that the tests share."""

import enum
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from sqlalchemy import JSON, ForeignKey, Numeric, String, func
from sqlalchemy.orm import Mapped, mapped_column, relationship

from odf.core import BotTask, TaskInput
from odf.transaction import CurrentTransaction, Repository, TransactionalEntity


class Customer(TransactionalEntity):
    name: Mapped[str] = mapped_column(unique=True)
    visits: Mapped[int] = mapped_column(default=0)
    orders: Mapped[list["Order"]] = relationship(back_populates="customer")


class Order(TransactionalEntity):
    note: Mapped[str] = mapped_column(default="")
    customer_uuid: Mapped[str | None] = mapped_column(ForeignKey("customer.uuid"))
    customer: Mapped[Customer | None] = relationship(back_populates="orders")
    lines: Mapped[list["OrderLine"]] = relationship(back_populates="order", cascade="all, delete-orphan")
    dearest_first: Mapped[list["OrderLine"]] = relationship(order_by="desc(OrderLine.price)", viewonly=True)


class OrderLine(TransactionalEntity):
    price: Mapped[Decimal]
    quantity: Mapped[int] = mapped_column(default=1)
    order_uuid: Mapped[str] = mapped_column(ForeignKey("order.uuid"))
    order: Mapped[Order] = relationship(back_populates="lines")


class Colour(enum.Enum):
    RED = 1
    GREEN = 2


class Sample(TransactionalEntity):
    text: Mapped[str | None]
    short: Mapped[str | None] = mapped_column(String(3))
    whole: Mapped[int | None]
    real: Mapped[float | None]
    flag: Mapped[bool | None]
    exact: Mapped[Decimal | None]
    money: Mapped[Decimal | None] = mapped_column(Numeric(6, 2))
    instant: Mapped[datetime | None]
    day: Mapped[date | None]
    hour: Mapped[time | None]
    span: Mapped[timedelta | None]
    blob: Mapped[bytes | None]
    token: Mapped[UUID | None]
    colour: Mapped[Colour | None]
    document: Mapped[Any | None] = mapped_column(JSON)
    level: Mapped[int] = mapped_column("stored_level", server_default="7")
    created: Mapped[datetime] = mapped_column(server_default=func.now())
    changed: Mapped[datetime | None] = mapped_column(onupdate=func.now())


class ShopTask(BotTask):
    def __init__(
        self,
        input: TaskInput,
        current: CurrentTransaction,
        customers: Repository[Customer],
        orders: Repository[Order],
        lines: Repository[OrderLine],
        samples: Repository[Sample],
    ):
        self.input, self.current = input, current
        self.customers, self.orders, self.lines, self.samples = customers, orders, lines, samples

    @property
    def uuid(self):
        return self.current.get().uuid


def task(run, **members):
    """A `ShopTask` whose `run` is this function."""
    return type(run.__name__.strip("<>"), (ShopTask,), {"run": run, **members})
