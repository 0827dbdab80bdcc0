// The normal log density of sets of rows that share mu and sigma, up to a constant, from each
// set's mean, its summed squared distances from that mean, and its count.
real pooled_normal(vector means, vector squares, vector counts, vector mu, real sigma) {
  return -sum(counts) * log(sigma)
         - 0.5 * (sum(squares) + dot_product(counts, square(means - mu))) / square(sigma);
}
real pooled_normal(vector means, vector squares, vector counts, vector mu, vector sigma) {
  return -dot_product(counts, log(sigma))
         - 0.5 * sum((squares + counts .* square(means - mu)) ./ square(sigma));
}
