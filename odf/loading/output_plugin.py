"""Sets up the capture of what steps log and print, as the settings say."""

from injector import InstanceProvider
from pydantic import BaseModel, Field

from odf.core import hookimpl
from odf.engine import Engine
from odf.loading.settings import FrameworkSettings
from odf.output import Capture


class OutputSettings(BaseModel):
    output_limit: int = Field(16_000, ge=0, le=1_000_000)
    """The characters of each attempt's log lines and printed output that are kept. With 0, none are."""


@hookimpl
def odf_setup(engine: Engine) -> None:
    container = engine.container
    capture = Capture(engine, container.get(FrameworkSettings).log_level, container.get(OutputSettings).output_limit)
    container.binder.bind(Capture, InstanceProvider(capture))
    engine.on_close.append(capture.stop)
