"""Runs a use case's `*.bpmn` files on the engine. Nothing here needs importing: see docs/bpmn.md."""
