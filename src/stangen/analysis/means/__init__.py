"""Averages over rows: adjusted means, contrasts, slopes and R²."""
