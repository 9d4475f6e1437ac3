"""The transactions that a dry run would take, as a text that fits into a form. An action can then keep to them."""

import base64
import zlib
from collections.abc import Iterable
from itertools import accumulate, pairwise

from odf.core import UsageError

_MAX_BYTES = 50_000_000


def pack(numbers: Iterable[int]) -> str:
    gaps = " ".join(str(later - earlier) for earlier, later in pairwise([0, *sorted(set(numbers))]))
    return base64.urlsafe_b64encode(zlib.compress(gaps.encode())).decode()


def unpack(previewed: str) -> list[int]:
    try:
        gaps = zlib.decompressobj().decompress(base64.urlsafe_b64decode(previewed), _MAX_BYTES)
        return [number for number in accumulate(map(int, gaps.split())) if 0 < number < 2**62]
    except (ValueError, zlib.error):
        raise UsageError("`previewed` is not what a dry run gave; preview the action again") from None
