"""Moved: import `TaskFilters` from `odf.app`."""

from odf.app.queries.inbox import TaskFilters

__all__ = ["TaskFilters"]
