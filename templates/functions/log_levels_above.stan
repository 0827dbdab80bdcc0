// Each row's log probability of the levels above y, which is not the last.
vector log_levels_above(array[] vector log_p, vector y) {
  vector[rows(y)] total = log_p[size(log_p)];
  for (k in 2:(size(log_p) - 1)) {
    total = log_sum_exp(total, log_p[k] - 1e300 * is_positive(y - k + 1));
  }
  return total;
}
