"""The JSON API under /api."""

from fastapi import APIRouter, Depends
from fastapi.security import HTTPBearer

from odf_console.api import acting, reading, tasks

# The gate checks tokens. This scheme is here for the OpenAPI description.
router = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])
router.include_router(reading.router, tags=["Reading"])
router.include_router(acting.router, tags=["Acting"])
router.include_router(tasks.router, tags=["Manual tasks"])
