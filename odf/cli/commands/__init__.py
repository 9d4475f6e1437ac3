"""Each click command at the top level of a module here is a command of `odf`."""
