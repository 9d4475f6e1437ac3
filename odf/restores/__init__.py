"""Keeps a database that was moved or restored from repeating work."""
