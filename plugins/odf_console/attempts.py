"""Limits on guessing passwords."""

import threading
from collections.abc import Callable
from typing import TypeVar

from fastapi import HTTPException
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

T = TypeVar("T")
PER_NAME = parse("5 per 5 minutes")
PER_ADDRESS = parse("30 per 5 minutes")


class Attempts:
    """Only wrong guesses count."""

    def __init__(self) -> None:
        self._limiter = MovingWindowRateLimiter(MemoryStorage())
        self._one_at_a_time = threading.Lock()  # guesses sent together can't slip past, nor fill memory with hashing

    def make(self, name: str, password_hash: str, address: str, guess: Callable[[], T | None]) -> T | None:
        """Guesses count against the password that the name has now, so a reset ends a lockout."""
        limits = [(PER_NAME, f"{name.strip().lower()[:100]} {password_hash}"), (PER_ADDRESS, address)]
        with self._one_at_a_time:
            if not all(self._limiter.test(*limit) for limit in limits):
                raise HTTPException(429, "too many failed sign-ins; try again in five minutes", {"Retry-After": "300"})
            found = guess()
            for limit in limits if found is None else ():
                self._limiter.hit(*limit)
            return found
