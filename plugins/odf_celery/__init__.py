"""Hosts a use case on Celery workers. The database stays the truth: a message only says where to look."""

from pathlib import Path
from typing import Any


def create_app(usecase: str | Path = ".", /, **settings: Any) -> Any:
    """A Celery application whose workers serve this use case. The arguments are those of `Odf.load`."""
    from odf_celery.host import PoolHost

    return PoolHost(usecase, settings).app


__all__ = ["create_app"]
