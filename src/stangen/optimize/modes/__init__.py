"""Finds the posterior's modes, and checks that the chains move between them."""
