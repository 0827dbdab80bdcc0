// The log probability of so many successes and failures, in one given order.
vector log_sequence(vector successes, vector failures, vector log_odds) {
  return successes .* log_odds - (successes + failures) .* log1p_exp(log_odds);
}
