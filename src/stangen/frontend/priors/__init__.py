"""Lists a model's parameters, and gives each its prior: the written one, or a default."""
