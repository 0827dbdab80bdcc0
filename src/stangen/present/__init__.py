"""A model and its fit in words: printouts, equations and the report."""
