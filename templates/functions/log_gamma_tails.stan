// {log P(X <= x), log P(X > x)} for a gamma with any shape a, and rate 1.
array[] vector log_gamma_tails(vector log_x, vector a) {
  return gamma_tails_to_depth(log_x, a, 40);
}
