// Each row of r is multi_normal_cholesky(0, S). The constant is left out.
real group_effects_lpdf(matrix r, matrix S) {
  return -0.5 * sum(precision_of(S) .* crossprod(r)) - rows(r) * sum(log(diagonal(S)));
}
