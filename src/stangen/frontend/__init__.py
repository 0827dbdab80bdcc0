"""From a model's text to the IR: its syntax, its meaning and its priors."""
