"""Whom to trust, and which TLS failures no retry will cure."""

import ssl
from pathlib import Path

from odf.core import TaskError


def trust(ca_file: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if ca_file:
        context.load_verify_locations(ca_file)
    return context


def raise_if_lasting(error: Exception, protocol: str, server: str) -> None:
    raise_if_untrusted(error, protocol, server)
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None) == "WRONG_VERSION_NUMBER":
        raise _failure(protocol, f"{server}: this port does not begin with TLS; try {protocol}Security=starttls")


def raise_if_untrusted(error: BaseException | None, protocol: str, server: str) -> None:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = f"the certificate is not trusted ({error.verify_message}); name a private CA in mailCaFile"
        raise _failure(protocol, f"{server}: {reason}") from None


def _failure(protocol: str, message: str) -> TaskError:
    return TaskError(f"{protocol.upper()}_TLS", message, retryable=False)
