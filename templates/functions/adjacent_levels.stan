// The log probability of each level, from the log odds of each against the one below it.
array[] vector adjacent_levels(vector log_odds, int cuts) {
  int N = rows(log_odds) %/% cuts;
  array[cuts + 1] vector[N] log_p;
  log_p[1] = zeros_vector(N);
  for (k in 1:cuts) {
    log_p[k + 1] = log_p[k] + segment(log_odds, (k - 1) * N + 1, N);
  }
  vector[N] log_total = log_sum_of_levels(log_p);
  for (k in 1:(cuts + 1)) {
    log_p[k] -= log_total;
  }
  return log_p;
}
