"""A step that writes only entities, and has an undo for them."""

import pytest
from sqlalchemy.orm import Mapped, mapped_column

from odf.core import BotTask, ManualTask, Process, TaskInput
from odf.entities import Repository, TransactionalEntity


class Booking(TransactionalEntity):
    deal: Mapped[str] = mapped_column(unique=True)
    reversed: Mapped[bool] = mapped_column(default=False)


class Book(BotTask):
    def __init__(self, record: TaskInput, bookings: Repository[Booking]):
        self.record, self.bookings = record, bookings

    def run(self):
        return {"booking": self.bookings.create(Booking(deal=self.record["deal"])).uuid}

    def compensate(self, result):
        self.bookings.get(result["booking"]).reversed = True


class BookInside(Book):
    read_only = True


@pytest.mark.parametrize(("book", "in_doubt"), [(Book, True), (BookInside, False)])
def test_a_refused_entity_leaves_no_doubt_if_the_step_changes_nothing_outside(start, book, in_doubt):
    odf = start(Process("p", [book, ManualTask("Approve")]), errorHandlingModule="persisting")
    odf.submit("p", [{"deal": "D-1"}, {"deal": "D-1"}])
    odf.run_until_idle()
    assert [error.in_doubt for error in odf.errors()] == [in_doubt]

    odf.abort(process="p")
    odf.run_until_idle()
    assert odf.status().transactions["ABORTED"] == (1 if in_doubt else 2)
    assert [booking.reversed for booking in odf.repository(Booking).find_all()] == [True]
