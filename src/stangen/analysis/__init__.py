"""Questions to one posterior: predictions, contrasts, checks and LOO."""
