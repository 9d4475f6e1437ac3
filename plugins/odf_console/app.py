"""Puts the console together as an ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import ModuleType
from urllib.parse import quote

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.sessions import SessionMiddleware

from odf.app import Odf
from odf.core import OdfFrameworkException
from odf_console import api, exports, monitoring
from odf_console.accounts import SESSION_SECONDS
from odf_console.gate import RequestGate
from odf_console.pages import changes, errors, events, insights, overview, processes, records, signin, sso, tasks, users
from odf_console.problems import explain
from odf_console.templating import STATIC
from odf_console.visit import Console

MAX_REQUEST = 10_000_000
SIGNING_IN = (sso, signin, users)


def create_app(odf: Odf, *, url: str) -> FastAPI:
    """`url` is the address that people use. If it is HTTPS, browsers send the session's cookie over nothing else."""
    app = gated(Console(odf, url))
    add_pages(app, *SIGNING_IN)
    add_use_case(app)
    return app


def add_use_case(app: FastAPI) -> None:
    """All that a console shows of its use case, whether or not a site stands before it."""
    app.include_router(api.router)
    app.include_router(monitoring.router)
    add_pages(app, overview, errors, records, changes, processes, tasks, events, insights, exports)


def add_pages(app: FastAPI, *modules: ModuleType) -> None:
    for module in modules:
        app.include_router(module.router, include_in_schema=False)


def gated(console: Console, *before_gate: Middleware) -> FastAPI:
    """An application with a session, the gate and the static files, but no route yet."""
    usecase = console.odf.usecase
    session = Middleware(
        SessionMiddleware, secret_key=console.key, session_cookie=console.cookie, path=quote(console.root) or "/",
        max_age=SESSION_SECONDS, https_only=console.url.startswith("https:"),
    )  # fmt: skip
    limit = Middleware(RequestBodyLimitMiddleware, max_body_size=MAX_REQUEST)
    app = FastAPI(
        title=f"{usecase.name} API", version=usecase.version, openapi_url="/api/openapi.json", docs_url=None,
        redoc_url=None, lifespan=_lifespan, generate_unique_id_function=lambda route: route.name,
        middleware=[limit, session, *before_gate, Middleware(RequestGate)],
    )  # fmt: skip
    app.state.console = console
    app.mount("/static", StaticFiles(directory=STATIC))
    for kind in (HTTPException, RequestValidationError, OdfFrameworkException):
        app.add_exception_handler(kind, explain)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    app.state.console.jobs.stop()
