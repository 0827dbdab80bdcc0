"""Results for each row: predictions, expressions and log-likelihoods."""
