"""This use case's own keys in usecase.properties."""

from pathlib import Path

from pydantic import BaseModel, PositiveFloat


class PortalSettings(BaseModel):
    sheet: Path
    report_to: list[str]
    portal_user: str
    portal_url: str = ""
    portal_timeout: PositiveFloat = 30
    browser: str = "chromium"
    """A program on PATH, or its path."""
    headless: bool = True
