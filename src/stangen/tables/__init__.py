"""From files and frames to columns."""
