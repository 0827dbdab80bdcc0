"""What is estimated: declarations, priors, group effects, and the predictors that they make."""
