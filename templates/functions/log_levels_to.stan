// Each row's log probability of the levels up to y, which is 1 or more.
vector log_levels_to(array[] vector log_p, vector y) {
  vector[rows(y)] total = log_p[1];
  for (k in 2:size(log_p)) {
    total = log_sum_exp(total, log_p[k] - 1e300 * is_positive(k - y));
  }
  return total;
}
