"""Builds a mail in which a record's text stays text: it can add no header and no recipient."""

import mimetypes
import re
from collections.abc import Iterable, Mapping
from email import policy
from email.header import Header
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formataddr

from odf.core import BusinessError

Addresses = str | Iterable[str]
MAX_ADDRESS = 500
# Headers are encoded here. Refolding would decode a `=?...?=` in them, and write out whatever it held.
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")
_BREAKS = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]+")


def parse_address(text: str) -> Address | None:
    """`text` as exactly one address, with or without a name."""
    if not isinstance(text, str) or len(text) > MAX_ADDRESS or _BREAKS.search(text := text.strip()) or "=?" in text:
        return None
    try:
        header = policy.default.header_factory("To", text)
        [address] = header.addresses
        plain = Address(address.display_name, address.username, _in_ascii(address.domain))
    except Exception:  # the parser raises all sorts of errors on malformed text
        return None
    invalid = any("Obsolete" not in type(defect).__name__ for defect in header.defects)
    return plain if plain.username and plain.domain and not invalid else None


def _in_ascii(domain: str) -> str:
    """Python's own codec is of 2003, and would send mail for "straße" to whoever owns "strasse"."""
    if domain.isascii():
        return domain.encode("idna").decode()  # which refuses an empty or overlong label
    import idna

    return idna.encode(domain, uts46=True).decode()


def parse_addresses(given: Addresses) -> list[Address]:
    addresses = []
    for text in [given] if isinstance(given, str) or not isinstance(given, Iterable) else given:
        if (address := parse_address(text)) is None:
            message = f"{text!r:.200} is not one mail address; give several as a list"
            raise BusinessError("INVALID_MAIL_ADDRESS", message)
        addresses.append(address)
    return addresses


def compose(
    addresses: Mapping[str, list[Address]], subject: str, text: str, html: str | None,
    attachments: Mapping[str, bytes | str],
) -> EmailMessage:  # fmt: skip
    message = EmailMessage(_POLICY)
    for name, listed in addresses.items():
        if listed:
            message.set_raw(name, ",\n ".join(formataddr((one.display_name, one.addr_spec)) for one in listed))
    message.set_raw("Subject", _encoded(_one_line(subject)))
    message.set_content(text)
    if html is not None:
        message.add_alternative(html, subtype="html")
    for name, content in attachments.items():
        _attach(message, _one_line(name).replace("=?", "=_"), content)
    return message


def _one_line(text: str) -> str:
    return _BREAKS.sub(" ", text).strip()


def _encoded(subject: str) -> str:
    plain = subject.isascii() and "=?" not in subject and len(subject) < 900
    return subject if plain else Header(subject, "utf-8", header_name="Subject").encode()


def _attach(message: EmailMessage, name: str, content: bytes | str) -> None:
    kind, compression = mimetypes.guess_type(name)
    if not kind or compression or kind.startswith(("message/", "multipart/")):
        kind = "application/octet-stream"
    main, _, sub = kind.partition("/")
    data, about = (content.encode(), {"charset": "utf-8"}) if isinstance(content, str) else (content, {})
    message.add_attachment(data, maintype=main, subtype=sub, filename=name, params=about)
