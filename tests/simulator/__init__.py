"""Draws a use case, its records and its bad luck from a seed, and checks the laws against a model of the outside."""
