"""Who an action is put down to in the history."""

import getpass


def operator(by: str | None) -> str:
    """Who acts: `by`, or the user who runs this program."""
    try:
        return by or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
