"""A family's record as a `Distribution` in NumPy, and the numerical methods that this takes."""
