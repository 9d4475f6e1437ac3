"""Gives each scheduled process its timer."""

from odf.core import hookimpl
from odf.engine import Engine
from odf.schedule.timer import RunEnded, add_timer


@hookimpl
def odf_setup(engine: Engine) -> None:
    engine.finishers.append(add_timer)
    engine.listeners.append(RunEnded())
