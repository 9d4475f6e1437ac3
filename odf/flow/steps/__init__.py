"""The steps of `odf.core.flow` as nodes. Exit 0 leads on, and each other exit to a list of steps inside."""
