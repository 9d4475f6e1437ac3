"""The `odf` command."""
