"""Predictive checks: of each outcome by the statistics of its family, or of any expression."""
