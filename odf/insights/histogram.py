"""Durations counted in bins that are each 2% wider than the last, so histograms add up and keep their precision.

DDSketch works the same way. Its library takes values one by one in Python, which costs ten times what a sort does.
"""

import math
from bisect import bisect_left, bisect_right
from itertools import accumulate

from odf.insights.models import Times

Histogram = dict[int, int]
"""How many durations each bin holds. Bin 0 has all below `SHORTEST`."""
SHORTEST = 1000
"""In microseconds, like every time and duration that is summed."""
_GROWTH = 1.02


def histogram(durations: list[int]) -> Histogram:
    """It may sort the list."""
    if durations and max(durations) < SHORTEST:
        return {0: len(durations)}
    durations.sort()
    start = bisect_left(durations, SHORTEST)
    bins = {0: start} if start else {}
    while start < len(durations):
        number = int(math.log(durations[start] / SHORTEST, _GROWTH)) + 1
        end = bisect_right(durations, int(SHORTEST * _GROWTH**number), start + 1)
        bins[number], start = bins.get(number, 0) + end - start, end
    return bins


def times(bins: Histogram) -> Times:
    """A percentile is the shortest duration that this share of all does not exceed."""
    numbers = sorted(bins)
    ranks = list(accumulate(bins[number] for number in numbers))
    if not ranks:
        return Times(count=0, median=None, p95=None, total=0)
    median, p95 = (_seconds(numbers[bisect_left(ranks, -(-ranks[-1] * percent // 100))]) for percent in (50, 95))
    total = sum(_seconds(number) * count for number, count in bins.items())
    return Times(count=ranks[-1], median=_rounded(median), p95=_rounded(p95), total=_rounded(total))


def _seconds(number: int) -> float:
    """The value that is within 1% of all in the bin."""
    return 2 * SHORTEST * _GROWTH**number / (_GROWTH + 1) / 1e6 if number else 0


def _rounded(seconds: float) -> float:
    return float(f"{seconds:.5g}")
