"""How a request fails: JSON for programs, and for people the reason on the page where they were."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from odf.app import InvalidAnswer, NotFound
from odf.core import OdfFrameworkException, UsageError
from odf_console.visit import Visit, console_of, is_for_programs


def problem(
    request: Request, status: int, message: str, headers: Mapping[str, str] | None = None, **more: Any
) -> Response:
    visit = Visit(request)
    message = visit.masked(message)
    if is_for_programs(request):
        return JSONResponse({"detail": message, **more}, status, headers)
    request.state.problem = message  # the gate looks for a page to show it on
    response = visit.page("problem.html", status, title=HTTPStatus(status).phrase, message=message, counts=False)
    response.headers.update(headers or {})
    return response


def explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException(status_code=303):
            return Response(status_code=303, headers=error.headers)
        case HTTPException():
            return problem(request, error.status_code, error.detail, error.headers)
        case RequestValidationError():
            places = {".".join(map(str, one["loc"][1:] or one["loc"])): one["msg"] for one in error.errors()}
            return explain(request, InvalidAnswer(places))
        case InvalidAnswer():
            return problem(request, 422, str(error), problems=error.problems)
        case UsageError():
            return problem(request, 404 if isinstance(error, NotFound) else 400, str(error))
        case OdfFrameworkException():
            console_of(request).log.error("The console can't answer: {}", error)
            return problem(request, 503, "the database can't be used just now; the console's log says why")
    console_of(request).log.opt(exception=error).error("The console failed at {}", request.scope["path"])
    return problem(request, 500, "the console ran into a fault, which its log describes. Check whether this was done")
