"""The numbers behind curves, along a column, a state or the trials."""
