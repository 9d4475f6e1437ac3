"""Deleting finished work: on request, or by itself under the `retention` setting."""
