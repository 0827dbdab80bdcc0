"""Families, kinds of term, functions, links and priors: one record each."""
