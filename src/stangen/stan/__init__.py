"""From a plan to a Stan program and its data. This package owns every Stan identifier."""
