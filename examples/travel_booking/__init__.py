"""Travel booking: the five recovery patterns and two lost replies, against a flaky service.

Try `odf -u travel_booking run`.
"""

from datetime import timedelta

from injector import provider, singleton
from pydantic import BaseModel

from odf.core import OdfModule, Process, hookimpl

from .service import FlakyService
from .tasks import BookingRequests, ChargeCard, FetchRate, PartnersUrl, ReserveFlight, ReserveHotel


class TravelSettings(BaseModel):
    service_url: str | None = None


class PartnersModule(OdfModule):
    @singleton
    @provider
    def url(self, settings: TravelSettings) -> PartnersUrl:
        return PartnersUrl(settings.service_url or FlakyService().url)


@hookimpl
def odf_processes() -> list[Process]:
    steps = (BookingRequests, FetchRate, ReserveFlight, ReserveHotel, ChargeCard)
    return [Process("booking", steps, saves=timedelta(minutes=20))]


@hookimpl
def odf_modules() -> list[OdfModule]:
    return [PartnersModule()]
