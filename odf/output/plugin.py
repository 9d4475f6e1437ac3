"""Gives each engine its `Capture`, which begins when the engine first runs steps."""

from injector import InstanceProvider
from pydantic import BaseModel, Field

from odf.core import hookimpl
from odf.engine import Engine
from odf.output.capture import Capture


class OutputSettings(BaseModel):
    output_limit: int = Field(16_000, ge=0, le=1_000_000)
    """The characters of each attempt's log lines and printed output that are kept. With 0, none are."""


@hookimpl
def odf_setup(engine: Engine) -> None:
    capture = Capture(engine, engine.container.get(OutputSettings).output_limit)
    engine.container.binder.bind(Capture, InstanceProvider(capture))
    engine.on_close.append(capture.stop)
