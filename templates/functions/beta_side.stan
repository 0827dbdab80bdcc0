// Takes each x to the tail of the beta distribution in which the continued fraction converges fast.
// Gives {1 where that is the lower tail, 1 where it is the upper, the fraction}.
array[] vector beta_side(vector x, vector a, vector b) {
  vector[rows(x)] above = is_positive(x .* (b + 4) - (1 - x) .* (a + 4));
  vector[rows(x)] below = 1 - above;
  vector[rows(x)] fraction = beta_fraction(below .* x + above .* (1 - x), below .* a + above .* b,
                                           below .* b + above .* a);
  return {below, above, fraction};
}
