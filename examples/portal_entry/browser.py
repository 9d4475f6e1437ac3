"""One logged-in browser, kept from row to row."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing
from secrets import token_urlsafe
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from odf.core import OdfModule, TaskError, UseCase, resource
from odf.secrets import Secrets

from .demo_portal import DemoPortal
from .portal import Portal
from .settings import PortalSettings

QUIET = ["--disable-background-networking", "--disable-component-update", "--no-pings"]
LOOPBACK_ONLY = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class BrowserModule(OdfModule):
    @resource
    def portal(self, settings: PortalSettings, secrets: Secrets, usecase: UseCase) -> Iterator[Portal]:
        program = shutil.which(settings.browser)
        if program is None:
            message = f"'{settings.browser}' is not on PATH; install Chromium, or set 'browser' to its path"
            raise TaskError("NO_BROWSER", message, retryable=False)
        with ExitStack() as stack:
            if settings.portal_url:
                url, password = settings.portal_url, secrets.get("portal_password")
            else:
                password = secrets.protect(token_urlsafe())
                demo = DemoPortal(usecase.data_dir / "portal.jsonl", settings.portal_user, password)
                url = stack.enter_context(demo).url
            flags = QUIET + LOOPBACK_ONLY if urlsplit(url).hostname == "127.0.0.1" else QUIET
            chromium = stack.enter_context(sync_playwright()).chromium
            browser = chromium.launch(executable_path=program, headless=settings.headless, args=flags)
            page = stack.enter_context(closing(browser)).new_page()
            page.set_default_timeout(settings.portal_timeout * 1000)
            portal = Portal(page, url)
            portal.log_in(settings.portal_user, password)
            yield portal
