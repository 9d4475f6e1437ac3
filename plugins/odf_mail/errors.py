"""The two ways in which an IMAP server is out of reach."""

from odf.core import TaskError


class Unreachable(TaskError):
    """No connection could be made, so no mail is to blame."""

    def __init__(self, message: str) -> None:
        super().__init__("IMAP_CONNECTION", message)


class Interrupted(TaskError):
    """A command failed on a connection that had been made."""

    def __init__(self, message: str) -> None:
        super().__init__("IMAP_INTERRUPTED", message)
