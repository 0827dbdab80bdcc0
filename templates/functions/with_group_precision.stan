// Adds the prior precision of a group's effects, which lie effect by effect from place `first` on.
// S is the Cholesky factor of one level's covariance, and J the number of levels.
matrix with_group_precision(matrix precision, matrix S, int first, int J) {
  int K = rows(S);
  matrix[K, K] Q = precision_of(S);
  matrix[rows(precision), cols(precision)] result = precision;
  for (i in 1:K) {
    for (k in 1:K) {
      int top = first + (i - 1) * J;
      int left = first + (k - 1) * J;
      result[top:(top + J - 1), left:(left + J - 1)] += diag_matrix(rep_vector(Q[i, k], J));
    }
  }
  return result;
}
