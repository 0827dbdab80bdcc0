// The rows, sorted so that those with the same ranks (0 to 3) in every margin lie together.
array[] int rows_by_pattern(array[] vector ranks) {
  int N = rows(ranks[1]);
  vector[N] pattern = ranks[1];
  for (j in 2:size(ranks)) {
    pattern = 4 * pattern + ranks[j];
  }
  return sort_indices_asc(N * pattern + linspaced_vector(N, 1, N));
}
