"""The text of a TXT or PDF attachment. One that can't be read may hold a total, so it is never passed over."""

from io import BytesIO

from odf.core import BusinessError

from .entities import Attachment


def text_of(attachment: Attachment) -> str:
    """The content decides, not the name: plain text in a file called .pdf is read as text."""
    content = attachment.content
    if b"%PDF-" in content[:1024] and b"endobj" in content:
        return _pdf_text(attachment)
    try:
        text = content.decode(attachment.charset, errors="replace")
    except LookupError:
        raise _unreadable(attachment, f"its charset '{attachment.charset}' is unknown") from None
    if "\0" in text:
        raise _unreadable(attachment, f"it is neither a PDF nor text in {attachment.charset}")
    return text


def _pdf_text(attachment: Attachment) -> str:
    from pypdf import PdfReader  # slow to import, and most commands read no PDF
    from pypdf.errors import DependencyError

    try:
        return "\n".join(page.extract_text() for page in PdfReader(BytesIO(attachment.content)).pages)
    except DependencyError:
        raise  # the installation's fault, not the mail's, so a person should see it
    except Exception as error:
        raise _unreadable(attachment, f"the PDF is damaged or locked ({error})") from error


def _unreadable(attachment: Attachment, reason: str) -> BusinessError:
    return BusinessError("UNREADABLE_ATTACHMENT", f"{attachment.name} can't be read: {reason}")
