import inspect

import pytest
from http_server import HttpServer
from odf_http import AsyncHttp, Http

from odf.core import BotTask, Process, Step


@pytest.fixture
def server():
    with HttpServer() as server:
        yield server


@pytest.fixture
def run(start):
    """Run `work(http)` as a step, once for each record."""

    def run(work, *recovery, records=1, repeatable=True, **settings):
        client = AsyncHttp if inspect.iscoroutinefunction(work) else Http

        class Call(BotTask):
            def __init__(self, http: client):
                self.http = http

            def run(self):
                return work(self.http)

        step = Step(Call, recovery=recovery, repeatable=repeatable)
        odf = start(Process("calls", [step]), errorHandlingModule="persisting", **settings)
        odf.submit("calls", [{}] * records)
        odf.run_until_idle(wait=200_000)
        return odf

    return run
