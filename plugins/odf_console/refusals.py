"""The one way to show a refusal: at the top of the page where it happened, with the form as it was typed."""

from collections.abc import Awaitable, Callable, Iterator
from pathlib import PurePosixPath
from urllib.parse import quote, unquote, urlsplit

from fastapi import Request, Response

from odf_console.access import within
from odf_console.sending import typed
from odf_console.visit import Refusal, local

Render = Callable[[Request], Awaitable[Response]]


def is_navigation(request: Request) -> bool:
    """Whether a person will see the answer as a page."""
    is_page = request.headers.get("Sec-Fetch-Dest", "document") == "document" and not within(request, "/static")
    return is_page and "X-Refresh" not in request.headers


def referring_page(request: Request) -> str | None:
    try:
        referer = urlsplit(request.headers.get("Referer", ""))
    except ValueError:
        return None
    is_ours = request.headers.get("Sec-Fetch-Site") == "same-origin" or referer.netloc == request.headers.get("Host")
    return local(f"{referer.path}?{referer.query}".removesuffix("?")) if is_ours and referer.path else None


async def in_place(request: Request, refused: Response, render: Render) -> Response:
    """The nearest page that can be shown, with the refusal's reason and status."""
    message = "there is no such page" if request.state.problem == "Not Found" else request.state.problem
    was_posted = hasattr(request.state, "ticket")
    values = typed(request.state.form) if was_posted else request.query_params.multi_items()
    for address in dict.fromkeys(_places(request)):
        path, _, query = address.partition("?")
        if unquote(path).startswith("/sign-in/") or path.endswith((".csv", ".svg")):
            continue
        changes = {"method": "GET", "path": unquote(path), "raw_path": path.encode(), "query_string": query.encode()}
        session = dict(request.session)
        asked = Request({**request.scope, **changes, "state": {}, "session": session})
        Refusal(message, request.scope["path"], values).show(asked, was_posted)
        page = await render(asked)
        if page.status_code == 200 and hasattr(asked.state, "is_page"):  # and not an attached file
            request.session.update(session)
            request.session.pop("notice", None)
            more = {name: refused.headers[name] for name in ("Retry-After", "Allow") if name in refused.headers}
            return Response(page.body, refused.status_code, more, "text/html")
    return refused


def _places(request: Request) -> Iterator[str]:
    path = quote(request.scope["path"])
    if ticket := getattr(request.state, "ticket", None):
        yield ticket.page
        path = ticket.page.partition("?")[0]
    yield path if request.method == "GET" else referring_page(request) or path
    if request.method == "GET" and (referrer := referring_page(request)):
        yield referrer
    yield from [str(parent) for parent in PurePosixPath(path).parents][-3:]
    yield "/tasks"
