"""What features and plugins ask of the engine's tables, by name, so that they need no SQL of their own.

A function that takes a `Changes` sees that commit's changes so far. One that takes a `Link` sees what is committed, and
holds no lock.
"""

from odf.engine.lookups import cells, errors, history, records, splits, tokens, workload

__all__ = ["cells", "errors", "history", "records", "splits", "tokens", "workload"]
