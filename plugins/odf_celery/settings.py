"""The Celery plugin's settings."""

from pydantic import BaseModel, Field


class CelerySettings(BaseModel):
    celery_broker_url: str | None = Field(None, pattern=r"^[a-z+]+://\S+$", repr=False)
    """The broker, such as `redis://queue.example.com:6379/0`. Without it nothing is sent."""
    celery_sweep: float = Field(1, gt=0, le=3600)
    """Seconds between a Celery worker's looks for timers, dead workers and work whose message was lost."""
