// Each level's log probability: of going past the earlier cutpoints, and stopping at its own.
array[] vector sequential_levels(vector log_stop, vector log_go, int cuts) {
  int N = rows(log_go) %/% cuts;
  array[cuts + 1] vector[N] log_p;
  vector[N] log_reached = zeros_vector(N);
  for (k in 1:cuts) {
    log_p[k] = log_reached + segment(log_stop, (k - 1) * N + 1, N);
    log_reached += segment(log_go, (k - 1) * N + 1, N);
  }
  log_p[cuts + 1] = log_reached;
  return log_p;
}
