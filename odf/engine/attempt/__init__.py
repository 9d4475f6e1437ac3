"""One run of one step, outside any commit."""
