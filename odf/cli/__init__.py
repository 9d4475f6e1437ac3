"""The `odf` command. So that `--help` is quick, modules here import the framework only inside functions."""

from odf.cli.program import main

__all__ = ["main"]
