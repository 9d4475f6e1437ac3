"""Processes that start by the clock: `Process(schedule=Every(300))` or `Process(schedule=Cron("30 2 * * *"))`."""

from odf.schedule.timetable import SCHEDULED_FOR, Cron, Every

__all__ = ["SCHEDULED_FOR", "Cron", "Every"]
