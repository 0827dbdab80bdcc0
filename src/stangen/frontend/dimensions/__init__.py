"""The levels that states, vectors and choices run over."""
