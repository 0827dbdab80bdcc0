"""Where a result may be written, and how."""
