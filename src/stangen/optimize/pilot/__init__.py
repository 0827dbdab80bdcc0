"""The pilot: a quick Gaussian approximation of the posterior. Start at `approximation.py`."""
