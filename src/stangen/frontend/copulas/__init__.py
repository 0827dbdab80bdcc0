"""The outcomes that are joined, and the formulas of their correlations."""
