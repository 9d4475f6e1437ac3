"""Masks what goes through Python's `logging`, where libraries quote the URLs and headers that they are given."""

import logging
import traceback
from contextlib import suppress
from typing import Any

from odf.engine import Engine
from odf.output import Capture


class MaskedRecords:
    """A record factory, since a filter would have to be on each handler. It changes only records with a secret.

    It also hands each record on to be kept with the step that made it.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine: Engine | None = engine
        self._inner = logging.getLogRecordFactory()

    def install(self) -> None:
        self._inner = logging.getLogRecordFactory()
        logging.setLogRecordFactory(self)

    def remove(self) -> None:
        """One that another has wrapped meanwhile stays, idle, until that is removed too."""
        self._engine = None
        while isinstance(top := logging.getLogRecordFactory(), MaskedRecords) and top._engine is None:
            logging.setLogRecordFactory(top._inner)

    def __call__(self, *args: Any, **kwargs: Any) -> logging.LogRecord:
        record = self._inner(*args, **kwargs)
        if engine := self._engine:
            with suppress(Exception):  # arguments that don't fit the message are for `logging` to report
                if (masked := engine.mask(message := record.getMessage())) != message:
                    record.msg, record.args = masked, ()
            if record.exc_info:
                trace = "".join(traceback.format_exception(*record.exc_info)).rstrip()
                if (masked := engine.mask(trace)) != trace:
                    record.exc_info, record.exc_text = None, masked
            engine.container.get(Capture).keep_record(record)
        return record
