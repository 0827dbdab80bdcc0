// Each row of z is multi_student_t(nu, 0, identity). The constant is left out.
real student_rows_lpdf(matrix z, real nu) {
  real half = (nu + cols(z)) / 2;
  return rows(z) * (lgamma(half) - lgamma(nu / 2) - 0.5 * cols(z) * log(nu))
         - half * sum(log1p(rows_dot_self(z) / nu));
}
