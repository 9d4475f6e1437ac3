"""Puts the console together as an ASGI application."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.sessions import SessionMiddleware

from odf.app import Odf
from odf.core import OdfFrameworkException
from odf_console import api, exports, monitoring
from odf_console.accounts import SESSION_SECONDS
from odf_console.gate import Gate
from odf_console.pages import changes, errors, events, overview, processes, records, signin, sso, tasks, users
from odf_console.problems import explain
from odf_console.templating import STATIC
from odf_console.visit import Console

MAX_REQUEST = 10_000_000


def create_app(odf: Odf, *, url: str) -> FastAPI:
    """`url` is the address that people use. If it is HTTPS, browsers send the session's cookie over nothing else."""
    app = FastAPI(
        title=f"{odf.usecase.name} API", version=odf.usecase.version, openapi_url="/api/openapi.json", docs_url=None,
        redoc_url=None, lifespan=_lifespan, generate_unique_id_function=lambda route: route.name,
    )  # fmt: skip
    console = app.state.console = Console(odf, url)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.include_router(api.router)
    app.include_router(monitoring.router)
    for part in (sso, signin, overview, errors, records, changes, processes, tasks, events, users, exports):
        app.include_router(part.router, include_in_schema=False)
    for kind in (HTTPException, RequestValidationError, OdfFrameworkException):
        app.add_exception_handler(kind, explain)
    app.add_middleware(Gate)
    database = hashlib.sha256(console.key.encode()).hexdigest()[:8]  # a host's ports all share its cookies
    app.add_middleware(
        SessionMiddleware, secret_key=console.key, session_cookie=f"odf_{odf.usecase.code}_{database}",
        max_age=SESSION_SECONDS, https_only=url.startswith("https:"),
    )  # fmt: skip
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_REQUEST)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    app.state.console.jobs.stop()
