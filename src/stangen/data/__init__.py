"""Reads a table, and binds it to a model: the encoding is learned once and replayed on new rows."""
