// adaptive_effects, each level under the Cholesky factor S[s] of its stratum.
matrix adaptive_by_stratum(array[] vector z, array[] matrix S, matrix strata,
                           array[,] vector A, vector h) {
  matrix[rows(strata), size(z) + 1] mapped = rep_matrix(0, rows(strata), size(z) + 1);
  for (s in 1:size(S)) {
    mapped += diag_pre_multiply(strata[:, s], adaptive_effects(z, S[s], A, h));
  }
  return mapped;
}
