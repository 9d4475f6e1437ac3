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
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = f"the certificate is not trusted ({error.verify_message}); name a private CA in mailCaFile"
    elif isinstance(error, ssl.SSLError) and getattr(error, "reason", None) == "WRONG_VERSION_NUMBER":
        reason = f"this port does not begin with TLS; try {protocol}Security=starttls"
    else:
        return
    raise TaskError(f"{protocol.upper()}_TLS", f"{server}: {reason}", retryable=False) from None
