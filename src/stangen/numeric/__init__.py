"""The IR in NumPy, vectorized over draws. It never sees how Stan computes the model."""
