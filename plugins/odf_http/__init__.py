"""An injectable httpx client whose failures the recovery rungs understand, and alerts by webhook."""

from typing import TYPE_CHECKING, Any

from odf.core import UsageError
from odf_http.errors import HttpError, HttpOutcomeUnknown

if TYPE_CHECKING:
    from odf_http.client import AsyncHttp, Http

__all__ = ["AsyncHttp", "Http", "HttpError", "HttpOutcomeUnknown"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        from odf_http import client
    except ModuleNotFoundError as error:
        raise UsageError(f"HTTP needs {error.name}: pip install 'odf-framework[http]'") from None
    return getattr(client, name)
