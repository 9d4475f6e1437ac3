"""A seed names one piece of business: a root transaction's is derived from its keyed input or else random, and
each row's from its parent's.

No id has a part in it, so a step keeps its idempotency key after a restore, and no other step can get that key.
"""

from collections.abc import Iterator
from hashlib import blake2b
from itertools import count
from random import Random

LOOPED = "~"
"""Starts the seed of all that is inside a loop, where each step counts its turns."""


def fresh(random: Random) -> Iterator[str]:
    """New seeds, for the price of one draw."""
    for number in count(random.getrandbits(96)):
        yield f"{number:024x}"


def derive(seed: str, *path: object) -> str:
    name = " ".join(map(str, (seed, *path)))
    return LOOPED * seed.startswith(LOOPED) + blake2b(name.encode(), digest_size=12).hexdigest()


def looped(seed: str) -> str:
    return LOOPED + seed.removeprefix(LOOPED)
