"""Questions about the parameters themselves, and about each level's own."""
