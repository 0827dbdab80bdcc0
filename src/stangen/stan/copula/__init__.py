"""The likelihood of outcomes that a Gaussian copula joins."""
