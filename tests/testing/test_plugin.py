import subprocess
import sys

import pytest
from shop import Customer, Order, OrderLine, task

from odf.core import BotTask, BusinessError, MultipleResults, Step, TaskInput, UsageError
from odf.recovery import Retry
from odf.testing import OdfTest


class Prices:
    def of(self, sku):
        raise ConnectionError("the real service")


class FakePrices(Prices):
    def of(self, sku):
        return 3


class Price(BotTask):
    def __init__(self, order: TaskInput, prices: Prices):
        self.order, self.prices = order, prices

    def run(self):
        if not self.order["sku"]:
            raise BusinessError("NO_SKU")
        return {"price": self.prices.of(self.order["sku"])}


@pytest.fixture
def bench(odf_test):
    odf_test.usecase = None  # whatever usecase.properties a developer keeps at the top of the repository
    return odf_test


@pytest.mark.parametrize("step", [Price, Step(Price, queue="desktop"), Step(Price, timeout=60)])
def test_a_task_runs_with_given_input_and_replaced_bindings(bench, step):
    result = bench.run_task(step, {"sku": "A"}, bindings={Prices: FakePrices()})
    assert (result.variables, result.state, result.error) == ({"sku": "A", "price": 3}, "completed", None)


def test_a_failure_is_a_result_and_does_not_reach_the_next_run(bench):
    failed = bench.run_task(Price, {"sku": ""})
    assert (failed.state, failed.error.code) == ("failed", "NO_SKU")
    assert bench.run_task(Price, {"sku": "A"}, bindings={Prices: FakePrices}).error is None


def test_retries_take_virtual_time(bench):
    began = bench.clock.time()
    result = bench.run_task(Step(Price, recovery=[Retry()]), {"sku": "A"})
    assert (result.error.code, result.error.attempts) == ("ConnectionError", 6)
    assert bench.clock.time() - began >= 62


def test_the_transaction_starts_with_the_given_entities(bench):
    def fan_out(step):
        assert [customer.name for customer in step.customers.find_all()] == ["Ada"]
        assert step.customers.find_all(step.uuid) == []
        return MultipleResults({"price": line.price} for line in step.lines.find_all(step.uuid))

    given = [Order(lines=[OrderLine(price=1), OrderLine(price=2)]), Customer(name="Ada", transaction_uuid=None)]
    result = bench.run_task(task(fan_out), entities=given)
    assert [record.variables["price"] for record in result.records] == [1, 2]


def test_loading_again_is_a_restart_and_a_task_runs_alone(tmp_path):
    bench = OdfTest(tmp_path, "example_usecase")
    alone = bench.run_task(Price, {"sku": "A"}).odf
    assert (sum(alone.status().transactions.values()), alone.tasks()) == (1, [])
    bench.load().run_until_idle()
    assert len(bench.load().tasks()) == 1
    bench.close()


def test_outside_a_use_case_load_says_what_to_do(bench):
    with pytest.raises(UsageError, match="name the use case"):
        bench.load()


def test_a_users_tests_touch_neither_their_database_nor_their_environment(tmp_path, monkeypatch):
    (tmp_path / "usecase.properties").write_text("code=mine\ndatabaseUrl=sqlite:///real.db\ndataDir=real")
    (tmp_path / "__init__.py").write_text(
        "from odf.core import *\n@hookimpl\ndef odf_processes(): return [Process('p', [ManualTask('ask')])]"
    )
    (tmp_path / "test_mine.py").write_text(
        "import sys\ndef test_light(): assert 'odf.app' not in sys.modules\n"
        "def test_load(odf_test): assert odf_test.load().usecase.code == 'mine'"
    )
    monkeypatch.setenv("ODF_CODE", "production")
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True)
    assert "2 passed" in done.stdout
    assert not list(tmp_path.glob("**/real*"))
