"""Tree and table to IR: names, terms, bars and priors. Every error about a model's meaning."""
