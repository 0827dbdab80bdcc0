"""What a model means, as frozen dataclasses. No Stan, no pandas, no parameterization."""
