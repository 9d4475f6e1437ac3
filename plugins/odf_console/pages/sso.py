"""Signing in through an OpenID provider."""

from typing import TYPE_CHECKING

from fastapi import APIRouter, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from odf.core import UsageError
from odf_console.pages.signin import begin, sign_in_page, signed_in
from odf_console.sso_settings import CALLBACK
from odf_console.visit import Visit, Visiting

if TYPE_CHECKING:
    from odf_console.sso import Person, Provider

_LONGEST_ADDRESS = 500
"""It waits in the cookie, which browsers keep small."""
router = APIRouter()


@router.get("/sign-in/sso")
async def start(visit: Visiting, next: str = "/") -> Response:
    then = next if len(next) <= _LONGEST_ADDRESS else next.partition("?")[0][:_LONGEST_ADDRESS]
    try:
        return RedirectResponse(await _provider(visit).start(visit.request, then), 303)
    except HTTPException as error:
        return sign_in_page(visit, error.status_code, error.detail, next)


@router.get(CALLBACK)
async def finish(visit: Visiting) -> Response:
    provider = _provider(visit)
    then = await provider.destination(visit.request)
    try:
        person = await provider.finish(visit.request)
    except HTTPException as error:
        account = await run_in_threadpool(signed_in, visit)
        if error.status_code == 400 and account:  # Back, or a double click
            return visit.redirect(then)
        return sign_in_page(visit, error.status_code, error.detail, then)
    return await run_in_threadpool(_admit, visit, person, then)


def _provider(visit: Visit) -> "Provider":
    if visit.console.provider is None:
        raise HTTPException(404, "single sign-on is not set up for this console")
    return visit.console.provider


def _admit(visit: Visit, person: "Person", then: str) -> Response:
    accounts, settings = visit.console.accounts, _provider(visit).settings
    subject = settings.subject(person.sub)
    role = settings.roles_of(person.groups) if accounts.usecases else settings.role_of(person.groups)
    try:
        if role is None:
            accounts.drop_subject(subject)
            raise UsageError("none of your groups has a role in this console; ask an admin")
        account = accounts.with_subject(subject, person.name, role, settings.teams_of(person.groups), person.email)
    except UsageError as error:
        known = accounts.name_of(subject)
        accounts.note_failure(known, str(error), claimed=person.name, subject=person.sub, groups=person.groups)
        return sign_in_page(visit, 403, str(error), then)
    begin(visit, account)
    return visit.redirect(then)
