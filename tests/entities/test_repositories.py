import pickle
import subprocess
import sys
import threading
from decimal import Decimal

import pytest
from shop import Customer, Order, OrderLine, ShopTask, task
from sqlalchemy import bindparam, func, select

from odf.core import BotTask, Clock, OdfFrameworkException, Process, UsageError, hookimpl
from odf.transaction import JoinTask, LogAndForgetBehavior, Repository, SplitTask


def place_order(step):
    step.orders.create(Order(note="first", lines=[OrderLine(price=1), OrderLine(price=3), OrderLine(price=2)]))


def prices(lines):
    return [line.price for line in lines]


def test_entities_belong_to_the_transaction_that_created_them(run):
    def read(step):
        [order] = step.orders.find_all(step.uuid)
        assert step.orders.get(order.uuid) is order is order.lines[0].order
        return {"prices": prices(order.lines), "dearest": prices(order.dearest_first)}

    odf = run(place_order, read, rows=[{}, {}])
    for record in odf.records():
        assert record.variables == {"prices": [1, 3, 2], "dearest": [3, 2, 1]}
        assert prices(odf.repository(OrderLine).find_all(record.transaction)) == [1, 3, 2]
    assert odf.repository(OrderLine).count() == 6


def test_get_find_all_and_relationships_see_the_buffer(run):
    def change(step):
        [order] = step.orders.find_all(step.uuid)
        gone = order.lines[0]
        step.lines.delete(gone)
        added = step.lines.create(OrderLine(price=9, order_uuid=order.uuid))
        order.lines[0].price = Decimal(4)
        assert (step.lines.get(gone.uuid), step.lines.get(added.uuid), added.order) == (None, added, order)
        assert (
            prices(order.lines) == prices(step.lines.find_all(step.uuid)) == prices(step.lines.find_all()) == [4, 2, 9]
        )

    assert prices(run(place_order, change).repository(OrderLine).find_all()) == [4, 2, 9]


def test_a_query_on_a_written_table_raises_and_on_another_does_not(run):
    def query(step):
        step.customers.create(Customer(name="Ada"))
        assert step.orders.count() == 1
        with pytest.raises(OdfFrameworkException, match="written to 'customer'"):
            step.orders.find(Order.customer.has(Customer.name == "Ada"))
        step.orders.first().note = "changed"
        with pytest.raises(OdfFrameworkException, match="written to 'order'"):
            step.orders.count()

    assert run(place_order, query).status().transactions == {"COMPLETED": 1}


def test_queries_that_differ_only_in_their_values_each_get_their_own(run):
    lines, price = run(place_order).repository(OrderLine), OrderLine.price
    above = select(price).where(price > bindparam("least")).order_by(price)
    for n in (2, 0, 3, 1):
        assert prices(lines.find(price > n, order_by=price)) == [1, 2, 3][n:]
        assert prices(lines.find(order_by=price, limit=n)) == [1, 2, 3][:n]
        assert prices(lines.find(price.in_(range(n + 1)), price * 2 > n - 2, order_by=price)) == [1, 2, 3][:n]
        assert lines.count(OrderLine.order.has(Order.note == ["first", "last", None, "first"][n])) == 3 * (n % 3 == 0)
        assert lines.query(above.params(least=n)) == [(1,), (2,), (3,)][n:]
        assert lines.query(select(func.max(price) + n)) == [(3 + n,)]


def test_a_failed_attempt_writes_nothing_and_its_handler_does(run):
    def fail(step):
        place_order(step)
        step.seen = step.customers.first()
        step.orders.create(Order(customer=step.seen))
        raise ValueError("no")

    def handle_exception(step, logic, error):
        assert step.orders.find_all(step.uuid) == []
        step.seen.visits = 5
        step.customers.update(step.seen)

    odf = run(
        lambda step: step.customers.create(Customer(name="Ada")) and None, task(fail, handle_exception=handle_exception)
    )
    assert odf.repository(Order).count() == 0
    assert odf.repository(Customer).first().visits == 5


def test_removing_moving_and_deleting_follow_the_cascades(run):
    def rearrange(step):
        [order] = step.orders.find_all(step.uuid)
        first, second, _ = order.lines
        order.lines.remove(first)
        order.lines.remove(second)
        Order(note="second", customer=Customer(name="Ada")).lines.append(second)

    odf = run(place_order, rearrange)
    orders = odf.repository(Order)
    assert {order.note: prices(order.lines) for order in orders.find_all()} == {"first": [2], "second": [3]}
    odf.repository(Customer).delete_all(odf.repository(Customer).find_all())
    orders.delete(orders.first(Order.note == "first"))
    assert [(order.note, order.customer) for order in orders.find_all()] == [("second", None)]
    assert prices(odf.repository(OrderLine).find_all()) == [3]


def test_two_records_that_add_one_at_once_raise_it_by_two(start):
    both_have_read = threading.Barrier(2)

    def add_one(step):
        customer = step.customers.get("ada")
        if customer.visits == 0:
            both_have_read.wait(60)
        customer.visits += 1

    odf = start(Process("shop", [task(add_one)], concurrency=2))
    odf.repository(Customer).create(Customer(uuid="ada", name="Ada"))
    odf.submit("shop", [{}, {}])
    odf.run_until_idle()
    assert odf.repository(Customer).get("ada").visits == 2
    assert [event.kind for event in odf.events()].count("step.conflict") == 1


@pytest.mark.parametrize("find", [lambda step: step.customers.get("ada"), lambda step: step.customers.first()])
def test_quick_steps_on_one_entity_do_not_rerun_each_other(run, find):
    runs = []

    def add_one(step):
        runs.append(1)
        (find(step) or step.customers.create(Customer(uuid="ada", name="Ada"))).visits += 1

    assert run(add_one, rows=[{}] * 100).repository(Customer).get("ada").visits == len(runs) == 100


def test_two_records_that_create_one_entity_at_once_share_it(start):
    both_have_looked = threading.Barrier(2)

    def visit(step):
        customer = step.customers.first(Customer.name == "Ada")
        if customer is None:
            both_have_looked.wait(60)
            customer = step.customers.create(Customer(name="Ada"))
        customer.visits += 1

    odf = start(Process("shop", [task(visit)], concurrency=2))
    odf.submit("shop", [{}, {}])
    odf.run_until_idle()
    assert [customer.visits for customer in odf.repository(Customer).find_all()] == [2]


@pytest.mark.parametrize("bad", [lambda: Customer(name="0"), lambda: Order(customer_uuid="nobody")])
def test_a_row_that_the_database_refuses_fails_only_its_own_record(run, bad):
    def create(step):
        step.customers.create(Customer(name=str(step.input["n"])))
        if step.input["n"] == 20:
            entity = bad()
            (step.customers if isinstance(entity, Customer) else step.orders).create(entity)

    odf = run(create, rows=[{"n": n} for n in range(40)], errorHandlingModule="persisting")
    assert [error.input for error in odf.errors()] == [{"n": 20}]
    assert odf.repository(Customer).count() == 39


def test_a_slow_step_holds_no_lock_and_no_snapshot(start):
    wrote, go_on = threading.Event(), threading.Event()

    def slow(step):
        assert step.customers.count() == 0
        place_order(step)
        wrote.set()
        go_on.wait(60)
        return {"customers": step.customers.count()}

    odf = start(Process("shop", [task(slow)]))
    odf.submit("shop", [{}])
    worker = threading.Thread(target=odf.run_until_idle)
    worker.start()
    assert wrote.wait(60)
    odf.repository(Customer).create(Customer(name="Ada"))
    assert odf.repository(Order).count() == 0
    go_on.set()
    worker.join()
    assert odf.records()[0].variables == {"customers": 1}


def test_outside_a_step_a_stale_update_is_refused(shop):
    customers = shop.repository(Customer)
    mine = customers.create(Customer(name="Ada"))
    theirs = customers.get(mine.uuid)
    for mine.visits in (1, 2):
        customers.update(mine)
    theirs.visits = 9
    with pytest.raises(OdfFrameworkException, match="changed or deleted by someone else"):
        customers.update(theirs)
    assert [(one.visits, one.row_version, one.transaction_uuid) for one in customers.find_all()] == [(2, 3, None)]


class Regulars(Repository[Customer]):
    def __init__(self, clock: Clock):
        self.clock = clock

    def named(self, name):
        return self.first(Customer.name == name)


def test_a_subclass_is_injected_with_its_own_arguments(start, clock):
    class Greet(BotTask):
        def __init__(self, regulars: Regulars):
            self.regulars = regulars

        def run(self):
            return {"visits": self.regulars.named("Ada").visits, "clock": self.regulars.clock is clock}

    odf = start(Process("shop", [Greet]))
    odf.repository(Regulars).create(Customer(name="Ada", visits=3))
    odf.submit("shop", [{}])
    odf.run_until_idle()
    assert odf.records()[0].variables == {"visits": 3, "clock": True}


@pytest.mark.parametrize(("wanted", "message"), [(Repository, "say which"), (Repository[int], "TransactionalEntity")])
def test_a_repository_of_no_entity_is_refused_at_start(start, wanted, message):
    class Lost(BotTask):
        def __init__(self, things: wanted): ...

        def run(self): ...

    with pytest.raises(UsageError, match=message):
        start(Process("shop", [Lost]))


class Forget(BotTask):
    def __init__(self, behavior: LogAndForgetBehavior, step: ShopTask):
        self.behavior, self.step = behavior, step

    def run(self):
        return self.behavior.abort_transaction() if self.step.input["forget"] else None


def test_forgetting_deletes_the_entities_but_for_those_that_others_need(run):
    def order(step):
        place_order(step)
        customer = step.customers.first() or step.customers.create(Customer(name="Ada"))
        step.orders.find_all(step.uuid)[0].customer = customer

    def wait_for_the_other(step):
        if step.orders.count() < 2 and step.input["forget"]:
            step.cancel_and_retry_after(0)

    odf = run(order, wait_for_the_other, Forget, rows=[{"forget": True}, {"forget": False}])
    [kept] = odf.repository(Order).find_all()
    assert kept.transaction_uuid == odf.records(state="completed")[0].transaction
    assert (kept.customer.name, kept.customer.transaction_uuid, odf.repository(OrderLine).count()) == ("Ada", None, 3)


def test_forgetting_a_split_transaction_deletes_its_childrens_entities_too(run):
    class Split(SplitTask):
        def __init__(self, step: ShopTask):
            self.step = step

        def split(self):
            return [{"order": self.step.orders.create(Order()).uuid}] * 2

    class Join(JoinTask):
        def join(self, children): ...

    def add_line(step):
        step.lines.create(OrderLine(price=1, order_uuid=step.input["order"]))

    odf = run(Split, add_line, Join, Forget, rows=[{"forget": True}, {"forget": False}])
    assert (odf.repository(Order).count(), odf.repository(OrderLine).count()) == (1, 2)


def test_recover_gives_the_entities_to_the_new_transaction(run):
    odf = run(place_order, lambda step: 1 / 0, errorHandlingModule="persisting")
    [error] = odf.errors()
    odf.abort(error.id)
    successor = odf.recover(error.transaction)
    assert prices(odf.repository(OrderLine).find_all(successor)) == [1, 3, 2]
    assert odf.repository(OrderLine).find_all(error.transaction) == []
    assert [row["price"] for row in odf.show(successor).entities["OrderLine"]] == [1, 3, 2]


def test_a_steps_writes_are_plain_data(run):
    class ThroughAPipe:
        @hookimpl
        def odf_setup(self, engine):
            engine.interceptors.append(lambda inner, attempt: pickle.loads(pickle.dumps(inner(attempt))))

    assert run(place_order, plugins=[ThroughAPipe()]).repository(OrderLine).count() == 3


def test_a_use_case_without_entities_does_not_import_sqlalchemy(tmp_path):
    script = f"""
import sys
from odf.app import Odf
from odf.core import ManualTask, Process
from odf.transaction import Repository
with Odf.of(Process("p", [ManualTask("wait")]), dataDir={str(tmp_path)!r}) as odf:
    odf.show(odf.submit("p", [{{}}])[0])
sys.exit("sqlalchemy" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_no_transaction_means_the_shared_entities_and_not_everyones(run):
    def make(step):
        step.customers.create(Customer(name="own"))
        step.customers.create(Customer(name="shared", transaction_uuid=None))

    def look(step):
        return {"found": [one.name for one in step.customers.find_all(step.current.get().parent_uuid)]}

    odf = run(make, look)
    assert odf.records()[0].variables["found"] == ["shared"]
    assert len(odf.repository(Customer).find_all()) == 2


def test_an_entity_made_anew_under_its_old_key_does_not_pass_for_the_old_one(run):
    def replace(step):
        step.customers.delete(step.customers.get("ada"))
        step.customers.create(Customer(uuid="ada", name="new"))

    customers = run(replace, rows=[]).repository(Customer)
    old = customers.create(Customer(uuid="ada", name="old"))
    run(replace)
    old.visits += 1
    with pytest.raises(OdfFrameworkException, match="changed"):
        customers.update(old)


def test_a_loop_over_a_list_can_delete_or_move_each_of_its_entities(run):
    def clear(step):
        first, second = step.orders.find_all(step.uuid)
        for line in first.lines:
            step.lines.delete(line)
        for line in second.lines:
            line.order_uuid = first.uuid
        assert (prices(first.lines), second.lines) == ([1, 3, 2], [])

    assert run(place_order, place_order, clear).repository(OrderLine).count() == 3


def test_a_unique_value_can_pass_from_a_deleted_entity_to_a_new_one(run):
    def replace(step):
        step.customers.delete(step.customers.first())
        step.customers.create(Customer(name="Ada", visits=1))

    odf = run(lambda step: step.customers.create(Customer(name="Ada")) and None, replace)
    assert [one.visits for one in odf.repository(Customer).find_all()] == [1]


def test_a_handler_can_follow_and_use_what_its_failed_step_has_read(run):
    def fail(step):
        step.seen = step.orders.first()
        step.lines.create(OrderLine(price=9, order_uuid=step.seen.uuid, quantity="many"))

    def handle_exception(step, logic, error):
        step.lines.create(OrderLine(price=len(step.seen.dearest_first), order=step.seen))

    odf = run(place_order, task(fail, handle_exception=handle_exception))
    assert prices(odf.repository(Order).first().lines)[:3] == [1, 3, 2]
    assert odf.repository(OrderLine).count(OrderLine.price != 9) == odf.repository(OrderLine).count() == 4
