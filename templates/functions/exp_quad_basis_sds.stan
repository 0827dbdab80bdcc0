// For a squared exponential Gaussian process of D inputs and sd 1: the sd of each basis
// function's weight, which is the root of the spectral density at its frequency.
vector exp_quad_basis_sds(vector squared_frequencies, int D, real lscale) {
  real height = pow(sqrt(2 * pi()) * lscale, 0.5 * D);
  return height * exp(-0.25 * square(lscale) * squared_frequencies);
}
