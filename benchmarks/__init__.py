"""stangen beside its peers, on the same data and priors. Run `python -m benchmarks --help`."""
