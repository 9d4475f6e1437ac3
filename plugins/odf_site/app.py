"""Puts the site's console together, from the ordinary console's sign-in, users and audit trail, and its own pages."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI, HTTPException
from fastapi.routing import APIRoute
from odf_console import exports
from odf_console.app import SIGNING_IN, add_pages, gated
from odf_console.pages import events
from odf_console.visit import Visiting
from starlette.middleware import Middleware

from odf_site import api, pages
from odf_site.console import SiteConsole
from odf_site.proxy import Proxy
from odf_site.site import Site


def create_app(site: Site, key: str) -> FastAPI:
    """`key` signs the requests of the site's command line."""
    app = gated(SiteConsole(site), Middleware(Proxy, key=key))
    app.router.lifespan_context = _lifespan
    app.include_router(api.router)
    add_pages(app, *SIGNING_IN, pages)
    for route in (*events.router.routes, *exports.router.routes):
        if isinstance(route, APIRoute) and route.path in ("/audit", "/export/audit.csv"):
            app.add_api_route(route.path, route.endpoint, dependencies=[Depends(_as_admin)], include_in_schema=False)
    return app


def _as_admin(visit: Visiting) -> None:
    """The site's audit trail names all of its users and use cases."""
    if not visit.account.may("admin"):
        raise HTTPException(403, "this is for the admins of the whole site")


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    console: SiteConsole = app.state.console
    rounds = asyncio.create_task(console.relay.keep_in_touch())
    yield
    rounds.cancel()
    await console.relay.close()
