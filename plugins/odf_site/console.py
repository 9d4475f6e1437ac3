"""What the site's routes share: the ordinary console's parts, and the use cases."""

from typing import cast

from fastapi import Request
from jinja2 import ChoiceLoader, PackageLoader
from odf_console.accounts import Accounts
from odf_console.templating import TEMPLATES
from odf_console.visit import Console, console_of

from odf_site.relay import Relay
from odf_site.site import Site


class SiteConsole(Console):
    templates = TEMPLATES.overlay(loader=ChoiceLoader([PackageLoader("odf_site"), PackageLoader("odf_console")]))

    def __init__(self, site: Site) -> None:
        super().__init__(site.odf, site.terms.url)
        self.site, self.accounts = site, Accounts(site.odf, site.look)
        self.relay = Relay(site, self.accounts)


def site_console(request: Request) -> SiteConsole:
    return cast(SiteConsole, console_of(request))
