// The log determinant of each level's Cholesky factor, summed over the levels.
real log_scale_by_stratum(array[] matrix S, matrix strata) {
  real total = 0;
  for (s in 1:size(S)) {
    total += sum(strata[:, s]) * sum(log(diagonal(S[s])));
  }
  return total;
}
