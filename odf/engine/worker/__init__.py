"""Workers and their lanes, which claim steps, run them and commit what came of them."""
