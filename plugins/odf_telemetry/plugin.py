"""Nothing is traced, loaded or sent unless `otlpEndpoint` is set."""

from pydantic import BaseModel, Field

from odf.core import UsageError, hookimpl
from odf.engine import Engine


class TelemetrySettings(BaseModel):
    otlp_endpoint: str | None = Field(None, pattern=r"^https?://\S+$", repr=False)
    """An OTLP/HTTP collector, such as `http://collector.example.com:4318`."""
    otlp_sample_ratio: float = Field(1, ge=0, le=1)
    """The share of transactions that are traced, each whole or not at all."""


@hookimpl
def odf_setup(engine: Engine) -> None:
    settings = engine.container.get(TelemetrySettings)
    if settings.otlp_endpoint is None:
        return
    try:
        from odf_telemetry.tracing import Tracing
    except ImportError:
        raise UsageError(
            "otlpEndpoint is set, but OpenTelemetry is missing: pip install 'odf-framework[telemetry]'"
        ) from None
    tracing = Tracing(engine, settings.otlp_endpoint, settings.otlp_sample_ratio)
    engine.interceptors.insert(0, tracing.around_attempt)
    engine.listeners.append(tracing)
    engine.on_close.append(tracing.close)
