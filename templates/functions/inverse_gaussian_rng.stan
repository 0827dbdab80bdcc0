// Inverse Gaussian draws, by Michael, Schucany and Haas's method.
vector inverse_gaussian_rng(vector mu, vector shape) {
  int N = rows(mu);
  vector[N] h = square(to_vector(normal_rng(zeros_vector(N), 1))) .* mu ./ (2 * shape);
  vector[N] ratio = 1 + h + sqrt(h .* (h + 2));
  vector[N] late = to_vector(bernoulli_rng(inv(1 + ratio)));
  return mu .* (late .* ratio + (1 - late) ./ ratio);
}
