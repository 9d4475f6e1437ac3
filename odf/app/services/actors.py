"""Who an action is put down to in the history."""

import getpass
from functools import cache


def operator(by: str | None) -> str:
    """Who acts: `by`, or the user who runs this program."""
    return by or _user()


@cache
def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
