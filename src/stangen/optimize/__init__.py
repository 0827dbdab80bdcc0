"""How to compute a model: small passes, each of which keeps the posterior exactly."""
