// Turns z into values that would be normal with this precision and the mean precision \ pull, if z
// were standard normal. It adds the Jacobian, so the posterior is exact for any precision and pull.
vector adaptive_vector_lp(vector z, matrix precision, vector pull) {
  matrix[rows(z), rows(z)] C = cholesky_decompose(precision);
  target += -sum(log(diagonal(C)));
  return mdivide_right_tri_low((mdivide_left_tri_low(C, pull) + z)', C)';
}
