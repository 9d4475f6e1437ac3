"""The one parser for received mail: who sent it, what it says, and every file in it however deeply it is wrapped."""

import mimetypes
import re
from base64 import b64decode
from codecs import BOM_UTF8
from dataclasses import dataclass, field, replace
from email import errors, message_from_bytes
from functools import cached_property
from typing import Any, cast

from odf.core import TaskError
from odf_mail import tnef
from odf_mail.entity import POLICY, Entity, decoded, with_whole_headers
from odf_mail.text import text_of, without_markup

MAX_DEPTH = 100
_MAILS = ("message/rfc822", "message/global")
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
_SEALED = ("application/pkcs7-mime", "application/x-pkcs7-mime")
_CUT_SHORT = (
    errors.NoBoundaryInMultipartDefect, errors.StartBoundaryNotFoundDefect, errors.CloseBoundaryNotFoundDefect,
    errors.InvalidBase64LengthDefect,
)  # fmt: skip
_ASIDES = re.compile(r'"(?:[^"\\]|\\.)*"(?!@)|\([^()]*\)')
_ADDRESS = r'(?:"[^"]*"|[^\s<>@,;:"()\[\]]+)@[^\s<>@,;"()]+'


@dataclass(frozen=True)
class Attachment:
    """A file in a mail. Its `name` is never empty and names no folder. It need not be unique."""

    name: str
    content: bytes = field(repr=False)
    content_type: str
    charset: str = "utf-8"
    content_id: str = ""
    embedded: bool = False
    """Whether it is a picture that the mail's HTML shows, such as a logo."""


class Mail(Entity):
    """An `email.message.EmailMessage` that also knows its sender, text and attachments.

    If it is damaged or encrypted, asking for its content raises `MAIL_INCOMPLETE` or `MAIL_ENCRYPTED`.
    """

    @property
    def sender(self) -> str:
        """The address in `From`, without the name. It is "" if there is none."""
        for text in (self.raw_header("From"), self.header("From"), self.raw_header("Sender")):
            bare = _ASIDES.sub(" ", text[:2000])
            if found := re.search(rf"<\s*({_ADDRESS})\s*>", bare) or re.search(rf"({_ADDRESS})", bare):
                return decoded(found[1].replace("=?", "= ?"))
        return ""

    @property
    def subject(self) -> str:
        """The subject on one line, or an empty text."""
        return self.header("Subject")

    @property
    def text(self) -> str:
        """The plain text, or else the HTML without its markup."""
        return "\n".join(self._content.text).strip() or without_markup(self.html)

    @property
    def html(self) -> str:
        """The HTML body, or an empty text."""
        return "\n".join(self._content.html)

    @property
    def attachments(self) -> list[Attachment]:
        """Every file, also those of forwarded mails and in a winmail.dat."""
        shown = set(re.findall(r"cid:([^\s\"'<>)]+)", self.html))
        return [
            replace(one, embedded=True) if one.content_id in shown and one.content_type.startswith("image/") else one
            for one in self._content.files
        ]

    @property
    def forwarded(self) -> list["Mail"]:
        """The mails that are attached to this one."""
        return list(self._content.mails)

    @cached_property
    def _content(self) -> "_Content":
        content = _Content()
        content.add(self, 0)
        return content


def parse_mail(raw: bytes) -> Mail:
    """Read a mail as a server hands it out, or as it is saved in an .eml file."""
    return _parse(raw.removeprefix(BOM_UTF8).lstrip())


def _parse(raw: bytes) -> Mail:
    try:
        return cast(Mail, message_from_bytes(with_whole_headers(raw), Mail, policy=POLICY))
    except RecursionError:
        raise _too_deep() from None


@dataclass
class _Content:
    text: list[str] = field(default_factory=list)
    html: list[str] = field(default_factory=list)
    files: list[Attachment] = field(default_factory=list)
    mails: list[Mail] = field(default_factory=list)

    def add(self, part: Mail, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _too_deep()
        kind = part.declared_type
        if kind == "multipart/encrypted":
            raise _encrypted()
        if kind == "message/partial":
            raise _damaged("it is one piece of a mail that was split")
        if not part.is_multipart():
            self._add_leaf(part, depth)
            return
        _check(part)
        inner = cast(list[Mail], part.get_payload())
        if kind in _MAILS:
            self._add_mail(inner[0], depth)
        elif kind.startswith("message/"):
            self._keep(part)
        elif kind == "multipart/alternative":
            self._add_alternatives(inner, depth)
        else:
            for one in inner:
                if kind == "multipart/report" and one.get_content_type() in _MAILS:
                    self._keep(one)  # a bounce returns one's own mail, often cut short
                elif not _is_wrapping(kind, one.declared_type):
                    self.add(one, depth + 1)

    def _add_alternatives(self, parts: list[Mail], depth: int) -> None:
        """They show one content in several ways, so a file that is in two of them counts once."""
        text, html, known = list[str](), list[str](), set[bytes]()
        for part in parts:
            (one := _Content()).add(part, depth + 1)
            text, html = text if "".join(text).strip() else one.text, one.html or html
            self.files += [file for file in one.files if file.content not in known]
            self.mails += one.mails
            known |= {file.content for file in one.files}
        self.text += text
        self.html += html

    def _add_leaf(self, part: Mail, depth: int) -> None:
        if (mended := _mended(part)) is not None:
            self.add(mended, depth + 1)
            return
        kind, name, content = part.declared_type, part.get_filename(""), bytes_of(part)
        charset = decoded(part.get_param("charset") or "utf-8").lower()
        is_file = name or part.raw_header("Content-Disposition").lower().startswith("attachment")
        if kind in ("text/plain", "text/html") and not is_file:
            (self.text if kind == "text/plain" else self.html).append(text_of(content, charset))
        else:
            self._add_file(Attachment(name, content, kind, charset, part.header("Content-ID").strip("<>")), depth)

    def _add_file(self, file: Attachment, depth: int) -> None:
        name = file.name.lower()
        if depth > MAX_DEPTH:
            raise _too_deep()
        if file.content.startswith(tnef.SIGNATURE):
            self._add_winmail(file.content, depth)
        elif file.content_type in _MAILS or name.endswith(".eml"):
            mail = parse_mail(file.content)
            self._add_mail(mail, depth) if mail.keys() else self.files.append(_named(file))
        elif file.content_type == "multipart/signed":  # as a winmail.dat holds it
            self.add(_parse(file.content), depth + 1)
        elif name == "smime.p7m" or (file.content_type in _SEALED and not name):
            self.add(_parse(_signed_content(file.content)), depth + 1)
        else:
            self.files.append(_named(file))

    def _add_mail(self, mail: Mail, depth: int) -> None:
        mail._content = _Content()
        mail._content.add(mail, depth + 1)
        self.mails.append(mail)
        self.files += mail.attachments

    def _add_winmail(self, content: bytes, depth: int) -> None:
        try:
            winmail = tnef.read_winmail(content)
        except ValueError as error:
            raise _damaged(f"its winmail.dat can't be read, since {error}") from None
        if winmail.text and not "".join(self.text).strip():
            self.text.append(winmail.text)
        if winmail.html and not self.html:
            self.html.append(winmail.html)
        for file in winmail.files:
            name = decoded(file.name)
            kind = decoded(file.content_type) or mimetypes.guess_type(name)[0] or "application/octet-stream"
            self._add_file(Attachment(name, file.content, kind, content_id=decoded(file.content_id)), depth + 1)

    def _keep(self, part: Mail) -> None:
        """As a file, unopened."""
        content = b"".join(one.as_bytes() for one in cast(list[Mail], part.get_payload()))
        self.files.append(_named(Attachment(part.get_filename(""), content, part.declared_type)))


def _is_wrapping(whole: str, kind: str) -> bool:
    """A mail's signature, and the resource fork of a Mac's file."""
    return kind in {"multipart/signed": _SIGNATURES, "multipart/appledouble": ("application/applefile",)}.get(whole, ())


def _named(file: Attachment) -> Attachment:
    name = re.sub(r"[/\\]|(?<=^[A-Za-z]):", "_", file.name)
    if not name.strip(". "):
        name = "attachment" + (mimetypes.guess_extension(file.content_type) or "")
    return replace(file, name=name)


def _mended(part: Mail) -> Mail | None:
    """The part parsed anew, if an odd line has put some of its headers into its body."""
    if not any(isinstance(defect, errors.MissingHeaderBodySeparatorDefect) for defect in part.defects):
        return None
    head = "".join(f"{name}: {value}\n" for name, value in part.raw_items()).encode(errors="surrogateescape")
    raw = head + _undecoded(part)
    return _parse(raw) if with_whole_headers(raw) != raw else None


def _undecoded(part: Any) -> bytes:
    body: str = part._payload  # `get_payload` would replace the bytes that its charset lacks
    return body.encode(errors="surrogateescape")


def bytes_of(part: Mail) -> bytes:
    if part.transfer_encoding == "base64" and b"=" in (body := _undecoded(part)).rstrip(b"=\r\n\t "):
        # Some programs pad every block, and the library would stop at the first.
        blocks = re.findall(rb"[^=]+=*", b"".join(body.split()))
        if all(re.fullmatch(rb"[A-Za-z0-9+/]{2,}={0,2}", block) and not len(block) % 4 for block in blocks):
            return b"".join(map(b64decode, blocks))
    content = cast(bytes, part.get_payload(decode=True))
    _check(part)
    return content


def _signed_content(sealed: bytes) -> bytes:
    """What S/MIME has wrapped in its signature. The signature is not verified."""
    from asn1crypto import cms

    try:
        envelope = cms.ContentInfo.load(sealed)
        if "enveloped" in envelope["content_type"].native:
            raise _encrypted()
        return bytes(envelope["content"]["encap_content_info"]["content"].native)
    except (ValueError, TypeError, KeyError):
        raise _damaged("its S/MIME wrapping can't be read") from None


def _check(part: Mail) -> None:
    if any(isinstance(defect, _CUT_SHORT) for defect in part.defects):
        raise _damaged("it is cut short or damaged")


def _too_deep() -> TaskError:
    return _damaged(f"its parts are nested more than {MAX_DEPTH} deep")


def _damaged(reason: str) -> TaskError:
    return TaskError("MAIL_INCOMPLETE", f"the mail's content can't be trusted: {reason}", retryable=False)


def _encrypted() -> TaskError:
    return TaskError("MAIL_ENCRYPTED", "the mail is encrypted, so only its recipient can read it", retryable=False)
