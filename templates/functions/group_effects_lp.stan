// Takes a group's effects out of the joint vector, with r[j] ~ multi_normal_cholesky(0, S).
matrix group_effects_lp(vector joint, matrix S, int first, int J) {
  matrix[J, rows(S)] r = to_matrix(segment(joint, first, J * rows(S)), J, rows(S));
  target += -0.5 * sum(precision_of(S) .* crossprod(r)) - J * sum(log(diagonal(S)));
  return r;
}
