"""Spares a command the garbage collector's passes over what it imports, which are a fifth of a short one's time."""

import gc

_usual: list[tuple[int, ...]] = []


def begin() -> None:
    _usual.append(gc.get_threshold())
    gc.set_threshold(1_000_000)


def end() -> None:
    """What has been loaded stays for good, so no later pass looks at it, not even those at the exit."""
    if _usual:
        gc.freeze()
        gc.set_threshold(*_usual.pop())
