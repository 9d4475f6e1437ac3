"""Secrets by name. Whatever is handed out here stays out of logs, stored errors, pages, exports and alerts."""

from odf.secrets.sources import Secret, Secrets

__all__ = ["Secret", "Secrets"]
