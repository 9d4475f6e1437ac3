"""How the work went: counts and times for any span of days, kept apart from the work so that they outlive a purge."""

from odf.insights.models import Cause, Counts, Day, Deadlines, Elapsed, ProcessFigures, Report, StepFigures, Times

__all__ = ["Cause", "Counts", "Day", "Deadlines", "Elapsed", "ProcessFigures", "Report", "StepFigures", "Times"]
