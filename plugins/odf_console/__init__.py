"""The web console: pages for operators, and a JSON API for programs."""
