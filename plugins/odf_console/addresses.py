"""Moves a console's addresses below `/u/NAME`, where a site shows it. So routes and templates need not know."""

import re

USE_CASES = "/u"
COOKIE = "odf_use_case"
"""The session's cookie in a console behind a site. Each has its own, by its path."""
_OF_THE_SITE = r"(?!(?:site|sign-in|sign-out|account)\b)"
# Templates escape each quotation mark in people's text, so only a real attribute matches.
_ATTRIBUTE = re.compile(rf'(?: href| src| action| formaction| data-address| data-action)="(?=/(?!/){_OF_THE_SITE})')
_HEADER = re.compile(rf"^<?(?=/(?!/){_OF_THE_SITE})")


def in_page(root: str, page: str) -> str:
    return _ATTRIBUTE.sub(lambda found: found[0] + root, page) if root else page


def in_header(root: str, value: str) -> str:
    """For `Location` and `Link`."""
    return _HEADER.sub(lambda found: found[0] + root, value)
