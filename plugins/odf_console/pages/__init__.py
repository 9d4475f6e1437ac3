"""One module for each part of the console that people see."""
