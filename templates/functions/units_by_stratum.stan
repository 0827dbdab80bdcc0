// Each row of r divided by the Cholesky factor S[s] of its stratum, marked by a 1 in strata[:, s].
matrix units_by_stratum(matrix r, array[] matrix S, matrix strata) {
  matrix[rows(r), cols(r)] z = rep_matrix(0, rows(r), cols(r));
  for (s in 1:size(S)) {
    z += diag_pre_multiply(strata[:, s], mdivide_left_tri_low(S[s], r')');
  }
  return z;
}
