"""Binds a model to its table: checks it, and learns the encoding that new rows replay."""
