// For a Matern Gaussian process of smoothness nu, D inputs and sd 1: the sd of each basis
// function's weight, which is the root of the spectral density at its frequency.
vector matern_basis_sds(vector squared_frequencies, int D, real lscale, real nu) {
  real power = nu + 0.5 * D;
  real log_peak = lgamma(power) - lgamma(nu) + D * log(sqrt(2 * pi() / nu) * lscale);
  return exp(0.5 * (log_peak - power * log1p(square(lscale) / (2 * nu) * squared_frequencies)));
}
