"""Work that the earlier release finished is in the figures."""

from collections import Counter

import pytest

from odf.engine import Engine

ATTEMPTS = """
    SELECT r.process, step FROM {history} h JOIN {record} r ON r.id = record_id JOIN {txn} x ON x.id = txn_id
    WHERE kind IN ('step.completed', 'step.failed') AND seconds IS NOT NULL AND x.ended IS NOT NULL AND live = 0"""


@pytest.mark.slow
def test_the_figures_hold_what_was_finished_before_the_upgrade_and_after(upgraded):
    world = upgraded("figures")
    odf = world.odf

    def check():
        report, live = odf.report(tz="UTC"), {one.transaction for one in odf.records() if not one.ended}
        ended = [one for one in odf.transactions() if one.end_time and one.uuid not in live]
        with odf.get(Engine).database.read() as link:
            attempts = Counter(link.all(ATTEMPTS))
        assert {one.day: one.transactions for one in report.days if one.transactions} == Counter(
            one.end_time.date() for one in ended
        )
        assert report.totals.aborted == sum(one.status == "ABORTED" for one in ended)
        assert report.totals.errors == len(odf.errors(include_closed=True)) > 0
        assert {(one.process, one.step): one.work.count for one in report.steps if one.work.count} == attempts
        return report

    before = check()
    assert before.totals.aborted > 0
    odf.recover(next(one.uuid for one in odf.transactions() if one.reference == "recovered-1"))
    world.work()
    assert check().totals.transactions > before.totals.transactions
