"""Turns BPMN XML into nodes, and refuses what can't be run."""
