"""From a folder and its settings to an engine that is ready to open. Nothing here operates a use case."""
