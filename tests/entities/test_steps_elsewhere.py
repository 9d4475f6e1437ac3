"""Entities in a step that runs in a child process, or on the event loop."""

import asyncio
from contextvars import copy_context

import pytest
from shop import Customer, Order, OrderLine, ShopTask

from odf.core import OdfFrameworkException, Process
from odf.store.database import LINKS


class Timed(ShopTask):
    timeout = 60

    def run(self):
        customer = self.customers.get("ada")
        customer.visits += 1
        customer.orders.append(Order(lines=[OrderLine(price=2)]))
        self.customers.delete(self.customers.get("gone"))


@pytest.mark.slow
def test_a_timed_steps_writes_come_back_from_its_child_process(start):
    odf = start(Process("shop", [Timed]))
    for name in ("ada", "gone"):
        odf.repository(Customer).create(Customer(uuid=name, name=name))
    odf.submit("shop", [{}])
    odf.run_until_idle()
    [ada] = odf.repository(Customer).find_all()
    assert (ada.visits, ada.orders[0].lines[0].price) == (1, 2)


def test_more_async_steps_than_links_each_keep_their_own_entities_while_they_wait(start):
    count, arrived = 4 * LINKS, []

    class Wait(ShopTask):
        async def run(self):
            order = self.orders.create(Order(note=str(self.input["n"]), customer=self.customers.get("ada")))
            arrived.append(order)
            while len(arrived) < count:
                await asyncio.sleep(0.01)
            assert self.orders.find_all(self.uuid) == [order]
            order.lines.append(OrderLine(price=self.input["n"]))

    odf = start(Process("shop", [Wait], concurrency=count))
    odf.repository(Customer).create(Customer(uuid="ada", name="Ada"))
    odf.submit("shop", [{"n": n} for n in range(count)])
    odf.run_until_idle()
    orders = odf.repository(Order).find_all()
    assert sorted((int(one.note), one.lines[0].price) for one in orders) == [(n, n) for n in range(count)]


def test_what_outlives_its_step_cannot_write_into_the_next(run):
    left = []

    def first(step):
        step.customers.create(Customer(name="Ada"))
        left.append(copy_context())

    def second(step):
        step.customers.count()
        with pytest.raises(OdfFrameworkException, match="has ended"):
            left[0].run(step.customers.create, Customer(name="stray"))

    assert run(first, second).repository(Customer).count() == 1
