"""Follows redirects, but none that would lose a change by making a GET of it."""

from typing import Any

import httpx

_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")


class Route:
    """The hops of one call. `request` is the one to send now, with `options`."""

    def __init__(
        self, client: httpx.Client | httpx.AsyncClient, request: httpx.Request, options: dict[str, Any]
    ) -> None:
        follows = options.get("follow_redirects", httpx.USE_CLIENT_DEFAULT)
        self._follows = client.follow_redirects if follows is httpx.USE_CLIENT_DEFAULT else follows
        self._most = client.max_redirects
        self.first = self.request = request
        self.options: dict[str, Any] = options | {"follow_redirects": False}
        self.passed: list[httpx.Response] = []

    def leads_on(self, response: httpx.Response) -> bool:
        """Take an answer. If it is a redirect to follow, `request` becomes the next hop."""
        response.history = [*self.passed, *response.history]
        onward = response.next_request
        if not (onward and self._follows and is_harmless(response)):
            return False
        self.passed.append(response)
        if origin(onward.url) != origin(self.first.url):
            self.options["auth"] = None
        self.request = onward
        return True

    def next_hop(self) -> httpx.Request:
        if len(self.passed) > self._most:
            raise httpx.TooManyRedirects(f"more than {self._most} redirects", request=self.request)
        return self.request


def origin(url: httpx.URL) -> tuple[str, bytes]:
    return url.scheme, url.netloc


def is_harmless(redirect: httpx.Response) -> bool:
    """Whether following it keeps the method, or fetches the result of a request that was taken."""
    request, onward = redirect.request, redirect.next_request
    assert onward
    if onward.method == request.method or redirect.status_code == 303:
        return True
    is_form = request.method == "POST" and request.headers.get("Content-Type", "").startswith(_FORMS)
    has_moved = onward.url != request.url and _place(onward.url) == _place(request.url)
    return redirect.status_code == 302 and (is_form or bool(request.extensions.get("read_only"))) and not has_moved


def _place(url: httpx.URL) -> tuple[str, bytes]:
    """What stays when a page moves to HTTPS, to another host, or behind a slash."""
    return url.path.rstrip("/"), url.query
