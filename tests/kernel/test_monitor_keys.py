"""What a monitor has taken stays taken through a rename, and a new copy of an input is noticed."""

import pytest

from odf.core import BotTask, BusinessError, Process
from odf.transaction import Input, InputMonitorTask


class Tickets(InputMonitorTask):
    def poll(self):
        return ["T-1"]


class Orders(Tickets):
    pass


def taken_by(start, **monitors):
    """The process of each record so far, after a deploy of these."""
    with start(*(Process(name, [task]) for name, task in monitors.items())) as odf:
        odf.run_until_idle()
        return sorted(record.process for record in odf.records())


def test_a_renamed_process_or_monitor_takes_nothing_again(start):
    for deploy in ({"a": Tickets}, {"b": Tickets}, {"b": Orders}, {"c": Orders}, {"a": Orders}):
        assert taken_by(start, **deploy) == ["a"]


def test_another_monitor_with_the_same_keys_takes_its_own(start):
    taken_by(start, a=Tickets)
    assert taken_by(start, b=Orders) == ["a", "b"]
    assert taken_by(start, b=Orders, c=Orders) == ["a", "b", "c"]


def test_a_new_process_under_a_name_that_was_given_up_shares_no_keys(start):
    taken_by(start, a=Tickets)
    taken_by(start, b=Tickets)
    assert taken_by(start, a=Orders, b=Tickets) == ["a", "a"]


@pytest.mark.parametrize(("aborted", "records", "alerts"), [(True, 2, 0), (False, 1, 1)])
def test_a_new_copy_is_given_again_once(start, aborted, records, alerts):
    listed = [Input("mail")]

    class Folder(InputMonitorTask):
        def poll(self):
            return listed

    class Check(BotTask):
        def run(self):
            if aborted:
                raise BusinessError("NO_TOTAL")

    def run():
        with start(Process("mails", [Folder, Check]), errorHandlingModule="persisting") as odf:
            odf.run_until_idle()
            for error in odf.errors():
                odf.abort(error.id)
            odf.run_until_idle()
            return len(odf.records()), len(odf.events(kind="alert.input_seen"))

    assert run() == (1, 0)
    listed[:] = [Input("mail", copy="a.eml")]  # as after an upgrade, which gives nothing again
    assert run() == run() == (1, 0)
    listed.append(Input("mail", copy="b.eml"))
    assert run() == run() == (records, alerts)
