"""One write transaction: the rows and their typed state, moves, timers and intake."""
