"""The text of an attachment. One that can't be read may hold a total, so it is never passed over."""

from io import BytesIO

from odf.core import BusinessError

from .entities import Attachment

_NO_DOCUMENTS = ("VCF", "ICS", "P7S", "ASC", "SIG")  # contact cards, appointments and signatures
_PICTURES = ("PNG", "JPG", "JPEG", "GIF", "BMP", "SVG", "WEBP")
MAX_LOGO = 30_000
"""Bytes. A larger picture may be the photo of an invoice."""


def may_be_an_invoice(attachment: Attachment) -> bool:
    if attachment.type in _PICTURES:
        return len(attachment.content) > MAX_LOGO or "invoice" in attachment.name.lower()
    return attachment.type not in _NO_DOCUMENTS


def text_of(attachment: Attachment) -> str:
    """The content decides, not the name: plain text in a file called .pdf is read as text."""
    content = attachment.content
    if b"%PDF-" in content[:1024] and b"endobj" in content:
        return _pdf_text(attachment)
    if attachment.type not in ("TXT", "PDF"):
        raise _unreadable(attachment, "only PDF and TXT files are read, and it may be an invoice")
    try:
        text = content.decode(attachment.charset, errors="replace")
    except LookupError:
        raise _unreadable(attachment, f"its charset '{attachment.charset}' is unknown") from None
    if "\0" in text:
        raise _unreadable(attachment, f"it is neither a PDF nor text in {attachment.charset}")
    if not text.strip():
        raise _unreadable(attachment, "it is empty")
    return text


def _pdf_text(attachment: Attachment) -> str:
    from pypdf import PdfReader  # slow to import, and most commands read no PDF
    from pypdf.errors import DependencyError

    try:
        pages = [(page.extract_text(), page) for page in PdfReader(BytesIO(attachment.content)).pages]
        scanned = any(not text.strip() and page.images for text, page in pages)
    except DependencyError:
        raise  # the installation's fault, not the mail's, so a person should see it
    except Exception as error:
        raise _unreadable(attachment, f"the PDF is damaged or locked ({error})") from error
    text = "\n".join(text for text, _ in pages)
    if scanned or not text.strip():
        raise _unreadable(attachment, "it has a page with no text, as a scan has")
    return text


def _unreadable(attachment: Attachment, reason: str) -> BusinessError:
    return BusinessError("UNREADABLE_ATTACHMENT", f"{attachment.name} can't be read: {reason}")
