"""The five recovery patterns, declared on a task."""
