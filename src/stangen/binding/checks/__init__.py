"""Checks of a model against its table. Each names the columns and the rows at fault."""
