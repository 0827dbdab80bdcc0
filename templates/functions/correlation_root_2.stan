// A matrix L with L * L' = R, for many R at once: each entry is a vector with one value for each.
// R is of two outcomes, whose correlation is tanh(z).
array[,] vector correlation_root_2(vector z) {
  return {{rep_vector(1, rows(z)), rep_vector(0, rows(z))}, {tanh(z), inv(cosh(z))}};
}
