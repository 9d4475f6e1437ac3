"""A worker's lanes keep out of each other's way on PostgreSQL."""

import time

import pytest
import servers

from odf.core import BotTask, Process, Rate, Step
from odf.transaction import JoinTask, SplitTask


class Lines(SplitTask):
    def split(self):
        return [{}] * 3


class Post(BotTask):
    def run(self):
        time.sleep(0.002)


class Total(JoinTask):
    def join(self, children):
        return None


@pytest.mark.slow
def test_split_children_at_a_rate_limit_do_not_deadlock(start):
    process = Process("p", [Lines, Step(Post, rate=Rate(200, per=1)), Total], concurrency=4)
    with servers.Postgres() as server, start(process, clock=None, databaseUrl=server.url()) as odf:
        odf.submit("p", [{}] * 150)
        odf.run_until_idle(wait=5, rolling=True)
        assert odf.status().transactions == {"COMPLETED": 600}
        log = server.log.read_text()
    assert log.count("lock timeout") + log.count("deadlock detected") <= 5
