from contextlib import suppress

import pytest
from bpmn_models import Rig
from laws.outside import DAY, DOWN, OK, Outside, SendsBack

from odf.core import Process
from odf.core.tasks import ProcessStopped
from odf.engine import Shift
from odf.loading.wiring import Recipe
from odf.multiprocess import (
    ErrorHandlingTask,
    ErrorMonitorTask,
    FinalizeErrorHandlingTask,
    FinalizeIntakeTask,
    ProcessingMonitorTask,
)
from odf.recovery import Compensate, Retry
from odf.testing.simulator import Simulation


@pytest.fixture
def outside(clock):
    return Outside(clock)


@pytest.fixture
def begin(start):
    """Open the process `p`, submit `rows` to it, and work for a day. With no rows it is a redeploy."""

    def begin(*steps, rows=({},), module="persisting", beside=(), **options):
        odf = start(Process("p", steps, **options), *beside, errorHandlingModule=module)
        odf.submit("p", rows)
        with suppress(ProcessStopped):
            odf.run_until_idle(DAY)
        return odf

    return begin


@pytest.fixture
def rig(tmp_path, start, clock):
    return Rig(tmp_path / "usecase", start, clock)


class Staged(Simulation):
    """For steps that take time, and workers that die. `rig` loads BPMN into it."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.rig = folder, Rig(folder / "staged", self.start, self.clock)

    def start(self, *what, **settings):
        settings = {"errorHandlingModule": "persisting", "dataDir": self.folder, **settings}
        is_folder = not isinstance(what[0], Process)
        return self.open(Recipe(what[0], settings) if is_folder else Recipe(None, settings, {}, what))

    def begin(self, *steps, rows=({},), **options):
        return self.work(self.start(Process("p", steps, **options)), rows)

    def work(self, odf, rows=({},)):
        """Submit these rows to `p`, and let a new worker run for a second."""
        self.ids = list(odf.submit("p", rows))
        self.start_worker(odf, Shift())
        self.run(1)
        return odf

    def replace_workers(self, odf):
        for host in self.working:
            self.kill(host)
        self.start_worker(odf, Shift())

    def after(self, seconds, answer=None):
        """An answer that takes this long."""
        return lambda bot: self.scheduler.sleep(seconds) or answer


@pytest.fixture
def staged(tmp_path, outside):
    with Staged(tmp_path) as staged:
        outside.clock = staged.clock
        yield staged


class Requeue(ErrorHandlingTask):
    def is_need_manual_error_handling(self, error):
        return False

    def update_transaction_status(self):
        return "INTAKE_COMPLETED"


class Finish(FinalizeIntakeTask):
    finishes, sets = "PROCESSING_IN_PROGRESS", "COMPLETED"


@pytest.fixture(params=["Compensate, Retry", "retry_transaction", "retry at", "recover", "requeue"])
def twice(request, begin, start, outside):
    """Run Reserve, these steps and Ship. That fails once, and the record starts over, in each way that there is."""
    way = request.param

    def twice(*steps):
        members = {"Compensate, Retry": {"recovery": [Compensate(), Retry()]}, "retry_transaction": {"base": SendsBack}}
        ship = outside.task("Ship", DOWN, OK, **members.get(way, {}))
        steps = [outside.task("Reserve", undo=[OK]), *steps, ship]
        if way == "requeue":
            processing = Process("processing", [ProcessingMonitorTask, *steps, Finish])
            handling = Process("errors", [ErrorMonitorTask, Requeue, FinalizeErrorHandlingTask])
            return begin(FinalizeIntakeTask, module="multi-process", beside=[processing, handling])
        odf = begin(*steps)
        if way == "retry at":
            odf.retry(all=True, at="Reserve")
        elif way == "recover":
            odf.abort(all=True)
            odf.run_until_idle()
            odf.recover(odf.records()[0].id)
        odf.run_until_idle(DAY)
        return odf

    twice.way, twice.undoes = way, way in ("Compensate, Retry", "recover")
    return twice
