// beta_fraction for the upper tail where `above` is 1, and for the lower where `below` is.
vector beta_tail_fraction(vector x, vector a, vector b, vector below, vector above) {
  vector[rows(x)] tail_x = below .* x + above .* (1 - x);
  vector[rows(x)] tail_a = below .* a + above .* b;
  vector[rows(x)] tail_b = below .* b + above .* a;
  return beta_fraction(tail_x, tail_a, tail_b);
}
