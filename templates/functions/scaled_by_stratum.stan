// Each row of z times the Cholesky factor S[s] of its stratum, which a 1 in strata[:, s] marks.
matrix scaled_by_stratum(matrix z, array[] matrix S, matrix strata) {
  matrix[rows(z), cols(z)] r = rep_matrix(0, rows(z), cols(z));
  for (s in 1:size(S)) {
    r += diag_pre_multiply(strata[:, s], z * S[s]');
  }
  return r;
}
