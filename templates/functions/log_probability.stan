// The log of probabilities that may be exactly 0, where log() has no gradient.
// There it is -1e300: exp() of that is 0, and log_sum_exp() of two such still has a gradient.
vector log_probability(vector p) {
  vector[rows(p)] is_zero = 1 - is_above_zero(abs(p));
  return log(p + is_zero) - 1e300 * is_zero;
}
