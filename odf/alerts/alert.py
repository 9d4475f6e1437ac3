"""An alert as its channel gets it."""

from abc import ABC, abstractmethod
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

from odf.core import BotTask
from odf.engine import current_attempt


class Alert(BaseModel, frozen=True):
    """Something that needs a person, as a channel gets it.

    `id` is the same each time that one alert is sent to one channel. `record` is an id for `odf show`.
    """

    model_config = ConfigDict(defer_build=True)

    id: str
    usecase: str
    kind: str
    message: str
    time: datetime
    process: str | None = None
    step: str | None = None
    record: str | None = None
    detail: dict[str, Any] = {}


class AlertTask(BotTask, ABC):
    """Sends one alert to one channel."""

    @abstractmethod
    def send(self, alert: Alert) -> None:
        """Send it, or raise to have it tried again. It may be called more than once for one alert."""

    def run(self) -> None:
        attempt = current_attempt()
        self.send(Alert(id=attempt.idempotency_key, **attempt.input()))
