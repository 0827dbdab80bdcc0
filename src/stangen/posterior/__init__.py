"""A fit's draws: sampling, diagnostics, summaries and saving."""
