"""The ways in which a server is out of reach."""

import re

from odf.core import TaskError

_PASSING_CODE = re.compile(r"\[(UNAVAILABLE|INUSE|LIMIT|SERVERBUG|THROTTLED)\]")
# Few servers use those codes of RFC 5530, so their words count too.
_PASSING = re.compile(
    r"too many|maximum number|throttl|temporar|try again|unavailable|busy|bandwidth|rate limit|system error"
    r"|internal error|authenticated but not connected"
)
_WRONG_LOGIN = re.compile(r"authenticationfailed|password|credentials|login failures|failed (login|attempt)")


def will_pass(refusal: Exception, about: str = "") -> bool:
    """Whether an IMAP server has said no only for now. It may quote the name that the command was `about`."""
    text = str(refusal).replace(about, "")
    return bool(_PASSING_CODE.search(text) or (_PASSING.search(text.lower()) and not _WRONG_LOGIN.search(text.lower())))


class Unreachable(TaskError):
    """The server can't be reached, or is busy, so no mail is to blame."""

    def __init__(self, message: str) -> None:
        super().__init__("IMAP_CONNECTION", message)


class Interrupted(TaskError):
    """A command failed on a connection that had been made."""

    def __init__(self, message: str) -> None:
        super().__init__("IMAP_INTERRUPTED", message)


class LoginRefused(TaskError):
    """Trying a wrong password again and again would get the account locked."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message, retryable=False)
