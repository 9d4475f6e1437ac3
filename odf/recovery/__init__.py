"""The five recovery patterns, as one declaration on a task, a `Step` or a `Process`."""

from odf.core import Failure, InDoubt, OutcomeUnknown, Rate, StepTimeout, WorkerLost, resource
from odf.core.rung import Rung
from odf.recovery.breaker import CircuitBreaker
from odf.recovery.cache import CachedResult
from odf.recovery.compensate import Compensate
from odf.recovery.escalate import Escalate
from odf.recovery.fallback import Fallback
from odf.recovery.handle import Handle
from odf.recovery.retry import Retry, TryAgain

__all__ = [
    "CachedResult",
    "CircuitBreaker",
    "Compensate",
    "Escalate",
    "Failure",
    "Fallback",
    "Handle",
    "InDoubt",
    "OutcomeUnknown",
    "Rate",
    "Retry",
    "Rung",
    "StepTimeout",
    "TryAgain",
    "WorkerLost",
    "resource",
]
