"""The IR in NumPy, vectorized over draws. It never sees how Stan computes the model.

Start with `rows.py`, which holds a table, and `scope.py`, which evaluates an expression on it.
`likelihood.py`, `simulation.py`, `expectations.py` and `priors.py` build on those two, and each
other file serves one of them with one feature of the language.
"""
