"""Sending mail from a task."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.utils import format_datetime
from uuid import uuid4

from injector import singleton

from odf.core import BusinessError, OutcomeUnknown, TaskError, UseCase
from odf.engine import Calls, Engine, running_attempt
from odf.loading.isolation import is_shut_out
from odf_mail.login import Login
from odf_mail.message import Addresses, compose, parse_addresses
from odf_mail.settings import SmtpSettings
from odf_mail.smtp import Smtp


@contextmanager
def _as_a_call() -> Iterator[Calls | None]:
    """A mail that fails after another mail or call of its step has gone out leaves the step partly done."""
    calls = Calls.of(attempt) if (attempt := running_attempt()) else None
    try:
        yield calls
    except TaskError as error:
        if isinstance(error, OutcomeUnknown) or not (calls and calls.acted):
            raise
        message = f"{error.message}; an earlier call of this step has changed something, so its outcome is unknown"
        retryable = error.retryable and not isinstance(error, BusinessError)
        raise OutcomeUnknown(error.code, message, retryable=retryable) from None
    if calls:
        calls.acted = True


@singleton
class Mailer:
    """Sends mail over SMTP, or without an `smtpHost` writes it to a folder. Inject it in a task."""

    def __init__(self, settings: SmtpSettings, engine: Engine) -> None:
        self._outbox = settings.mail_outbox or engine.container.get(UseCase).data_dir / "mail"
        self._engine, self._smtp = engine, None
        [self._sender] = parse_addresses(settings.mail_from)
        if settings.smtp_host and not is_shut_out(engine, settings, "smtpHost"):
            self._smtp = Smtp(settings, Login(engine, settings))
            engine.on_close.append(self._smtp.close)

    def send(
        self, to: Addresses, subject: str, text: str, *, html: str | None = None, cc: Addresses = (),
        bcc: Addresses = (), reply_to: Addresses = (), attachments: Mapping[str, bytes | str] | None = None,
    ) -> str:  # fmt: skip
        """Send one mail now, and return its Message-ID, which is the same on every attempt of the step."""
        with _as_a_call() as calls:
            shown = {"To": parse_addresses(to), "Cc": parse_addresses(cc or ())}
            recipients = sorted({one.addr_spec for one in (*shown["To"], *shown["Cc"], *parse_addresses(bcc or ()))})
            if not recipients:
                raise BusinessError("INVALID_MAIL_ADDRESS", "the mail has no recipient")
            headers = {"From": [self._sender], **shown, "Reply-To": parse_addresses(reply_to or ())}
            message = compose(headers, subject, text, html, attachments or {})
            key = calls.next_key(f"mail {' '.join(recipients)}") if calls else str(uuid4())
            message_id = f"<{key}@{self._sender.domain}>"
            message.set_raw("Message-ID", message_id)
            message["Date"] = format_datetime(self._engine.clock.now())
            message["Auto-Submitted"] = "auto-generated"  # so that out-of-office replies don't feed a monitored mailbox
            if self._smtp:
                self._smtp.deliver(self._sender.addr_spec, recipients, message.as_bytes())
            else:
                self._write(f"{key}.eml", message.as_bytes())
        return message_id

    def _write(self, name: str, content: bytes) -> None:
        self._outbox.mkdir(parents=True, exist_ok=True)
        (self._outbox / name).write_bytes(content)
        self._engine.log.info("A mail was not sent, but written to {}", self._outbox / name)
