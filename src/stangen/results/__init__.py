"""From draws to labelled results: summaries, diagnostics, ArviZ data and saved fits."""
