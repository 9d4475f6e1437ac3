"""The logger that tasks ask for."""

from typing import TYPE_CHECKING

import loguru

if TYPE_CHECKING:
    from loguru import Logger
else:
    Logger = type(loguru.logger)  # loguru names its class in type stubs only
    """loguru's logger. Inject it to get one that is bound to the process, the step and the transaction."""

__all__ = ["Logger"]
