// The inverse of the covariance S S'.
matrix precision_of(matrix S) {
  return crossprod(mdivide_left_tri_low(S, diag_matrix(rep_vector(1, rows(S)))));
}
