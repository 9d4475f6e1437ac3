import httpx
from odf_http import Http
from travel_booking.service import FlakyService

from odf.app import Odf
from odf.testing import VirtualClock, fault_sweep


def test_each_pattern_rescues_its_booking(tmp_path):
    service = FlakyService()
    with Odf.load("travel_booking", clock=VirtualClock(), dataDir=tmp_path, serviceUrl=service.url) as odf:
        odf.run_until_idle(wait=60)
        records = {record.reference: record for record in odf.records()}
        events = [event.kind for event in odf.events()]
        [review], [reconciled] = odf.tasks(), odf.events(kind="effect.reconciled")
    service.shutdown()

    assert [record.state for record in records.values()] == ["completed"] * 4 + ["aborted", "completed", "waiting"]
    assert records["oslo-rates-down"].variables["_sys_served_by"] == "FetchBackupRate"
    assert records["porto-all-rates-down"].variables["_sys_freshness"] == "RECENT"
    assert {"alert.breaker_opened", "breaker.reopened", "breaker.closed"} <= set(events)
    tokyo = [kind for kind, name in service.ledger if "tokyo" in name]
    assert tokyo == ["reserve", "reserve", "payments", "cancel", "cancel", "messages"]
    assert (reconciled.record, reconciled.detail["happened"]) == (records["cairo-lost-reply"].id, True)
    assert str(records["cairo-lost-reply"].variables["charged"]) == "671.00"
    assert service.ledger.count(("payments", "cairo-lost-reply")) == 1
    assert (review.reference, review.in_doubt) == ("lima-no-answer", True)
    assert review.description.startswith("IN_DOUBT")
    assert service.ledger.count(("payments", "lima-no-answer")) == 1


def test_no_fault_strands_a_booking_or_leaves_a_reservation_behind():
    def fakes():
        paid = set()

        def answer(request):
            if b"good" in request.content:
                paid.add(request.headers["Idempotency-Key"])
            key = request.url.params.get("key") or request.headers.get("Idempotency-Key")
            return httpx.Response(200, json={"rate": "1", "reservation": "r", "approved": key in paid})

        return {Http: lambda: Http(transport=httpx.MockTransport(answer))}

    fault_sweep("travel_booking", bindings=fakes, serviceUrl="http://127.0.0.1").assert_sound()
