"""Moved: import `Recipe` from `odf.loading.wiring`."""

from odf.loading.wiring import Recipe

__all__ = ["Recipe"]
