// Each level's log probability. Its weight is that of going past the cutpoints below it and of
// stopping at all the others. A running sum of log odds would cancel where one is huge.
array[] vector adjacent_levels(vector log_stop, vector log_go, int cuts) {
  int N = rows(log_go) %/% cuts;
  array[cuts + 1] vector[N] log_p = sequential_levels(log_stop, log_go, cuts);
  vector[N] log_later = zeros_vector(N);
  for (k in 1:(cuts - 1)) {
    log_later += segment(log_stop, (cuts - k) * N + 1, N);
    log_p[cuts - k] += log_later;
  }
  vector[N] log_total = log_sum_of_levels(log_p);
  for (k in 1:(cuts + 1)) {
    log_p[k] -= log_total;
  }
  return log_p;
}
