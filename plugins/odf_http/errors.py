"""What a failed call raises."""

from typing import TYPE_CHECKING

from odf.core import OutcomeUnknown, TaskError

if TYPE_CHECKING:
    import httpx


class HttpError(TaskError):
    """An HTTP call failed. Its code is the like of `HTTP_503` or `HTTP_TIMEOUT`."""

    _suffix = ""

    def __init__(
        self, code: str, call: str, reason: str, *, retryable: bool, retry_after: float | None = None,
        response: "httpx.Response | None" = None,
    ) -> None:  # fmt: skip
        super().__init__(code, f"{call}: {reason}{self._suffix}", retryable=retryable, retry_after=retry_after)
        self._reason, self._response = reason, response  # an error's public fields are stored with it

    @property
    def reason(self) -> str:
        """How the call failed, without the address."""
        return self._reason

    @property
    def response(self) -> "httpx.Response | None":
        """The server's answer, if there was one."""
        return self._response

    @property
    def status(self) -> int | None:
        """The answer's status code, if there was one."""
        return None if self._response is None else self._response.status_code


class HttpOutcomeUnknown(HttpError, OutcomeUnknown):
    """The step may have changed something: no answer says whether this call took effect, or an earlier one did."""

    _suffix = "; its outcome is unknown"
