"""Decides what a status or a broken connection means for a retry."""

import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz

import httpx

from odf.core.failure import text_of
from odf.engine import running_attempt
from odf_http.errors import HttpError, HttpOutcomeUnknown
from odf_http.redirects import Route
from odf_http.sent import READING, WAITING, Changed, is_unsafe

MAX_RETRY_AFTER = 86_400
_EARLIER = "; an earlier call of this step may have changed something"
_NOT_TAKEN = (501, 505, 510, 511)
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_MALFORMED = (httpx.UnsupportedProtocol, httpx.LocalProtocolError, httpx.TooManyRedirects)


def is_failure(response: httpx.Response) -> bool:
    """A redirect that was not followed is no result, unless it is "see other" or "not modified"."""
    return response.status_code >= 300 and response.status_code not in (303, 304)


def refusal(request: httpx.Request, response: httpx.Response) -> HttpError:
    """The error for a response that has been read."""
    status, attempt = response.status_code, running_attempt()
    reason = f"{status} {response.reason_phrase}".strip()
    if onward := response.next_request:
        reason += f" to {_address(onward)}; call that address"
        reason += ", or pass follow_redirects=True" if request.method in READING else " if the service has moved"
    elif body := text_of(response.text, 500, attempt.engine.mask if attempt else str).strip():
        reason += f": {' '.join(body.split())}"
    key_in_use = status == 409 and Changed.so_far().may_still_run(request)
    return _error(
        f"HTTP_{status}", request, response.request, reason, unanswered=key_in_use or _may_have_acted(response),
        retryable=key_in_use or status in (408, 429) or status >= 500, response=response,
    )  # fmt: skip


def _may_have_acted(response: httpx.Response) -> bool:
    """Many servers answer 302 when they are done. Gateways send a bare 503 when they lose the service in mid-call."""
    status = response.status_code
    is_turned_away = status in _NOT_TAKEN or (status == 503 and "Retry-After" in response.headers)
    return status == 302 or (status >= 500 and not is_turned_away)


@contextmanager
def translating(route: Route) -> Iterator[None]:
    request, changed = route.first, Changed.so_far()
    try:
        with changed.during(request):
            yield
    except httpx.RequestError as error:
        raise _broken(request, error, is_sent=bool(route.passed)) from None
    except HttpError:
        raise
    except BaseException:  # cancelled, most likely
        if route.passed or not request.extensions.get(WAITING):
            changed.note(request, answered=False)
        raise
    changed.note(request, answered=True)


def unbuilt(method: str, reason: str) -> HttpError:
    """The error for a request that could not even be made."""
    kind, reason = (HttpOutcomeUnknown, reason + _EARLIER) if Changed.so_far().maybe() else (HttpError, reason)
    return kind("HTTP_INVALID_REQUEST", method, reason, retryable=False)


def _broken(request: httpx.Request, error: httpx.RequestError, is_sent: bool) -> HttpError:
    """A request `is_sent` once any server has answered it, whatever befalls a later hop."""
    if isinstance(error, _MALFORMED):
        # The text of a protocol error quotes the header at fault, which may be a token.
        reason = "a header or the body's length is not valid" if isinstance(error, httpx.LocalProtocolError) else error
        return _error("HTTP_INVALID_REQUEST", request, error.request, str(reason), unanswered=is_sent, retryable=False)
    if untrusted := _certificate_error(error):
        reason = f"the certificate is not trusted ({untrusted.verify_message}); name a private CA in httpCaFile"
        return _error("HTTP_TLS", request, error.request, reason, unanswered=is_sent, retryable=False)
    code = "HTTP_TIMEOUT" if isinstance(error, httpx.TimeoutException) else "HTTP_CONNECTION"
    reason = f"{type(error).__name__} ({error})" if str(error) else type(error).__name__
    return _error(code, request, error.request, reason, unanswered=is_sent or not isinstance(error, _NOT_SENT))


def _error(
    code: str, request: httpx.Request, last: httpx.Request, reason: str, *, unanswered: bool = False,
    retryable: bool = True, response: httpx.Response | None = None,
) -> HttpError:  # fmt: skip
    """`last` is where redirects have led. If they made a GET of the request, the server had taken it."""
    changed = Changed.so_far()
    if is_unsafe(request) and (unanswered or last.method != request.method):
        changed.note(request, answered=False)
    elif changed.maybe(but=request):
        reason += _EARLIER
    return (HttpOutcomeUnknown if changed.maybe(but=request) else HttpError)(
        code,
        f"{last.method} {_address(last)}",
        reason,
        retryable=retryable,
        retry_after=None if response is None else _retry_after(response.headers),
        response=response,
    )


def _address(request: httpx.Request) -> str:
    """Without the user and the query, where credentials travel."""
    return str(request.url.copy_with(userinfo=b"", query=None, fragment=None))


def _certificate_error(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error


def _retry_after(headers: httpx.Headers) -> float | None:
    """A date counts from the server's own clock, which may differ from ours."""
    value = headers.get("Retry-After", "")
    try:
        wait = float(value)
    except ValueError:
        if (until := _timestamp(value)) is None:
            return None
        wait = until - (_timestamp(headers.get("Date", "")) or time.time())
    return min(wait, MAX_RETRY_AFTER) if wait > 0 else None


def _timestamp(date: str) -> float | None:
    try:
        parts = parsedate_tz(date)
        return mktime_tz(parts) if parts else None
    except (ValueError, OverflowError):
        return None
