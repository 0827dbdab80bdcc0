"""The right of a `~`: terms, bars and arithmetic, or a prior."""
