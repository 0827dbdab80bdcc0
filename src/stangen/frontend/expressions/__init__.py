"""What each name means, and written expressions as IR expressions."""
