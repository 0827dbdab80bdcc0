// {I_x(a, b), 1 - I_x(a, b)}: both tails of the beta distribution, given its log density at x.
array[] vector beta_tails(vector x, vector a, vector b, vector log_density) {
  int N = rows(x);
  vector[N] above = is_past_beta_turn(x, a, b);
  vector[N] below = 1 - above;
  vector[N] direct = (below - above) .* exp(log_density) .* (x .* (1 - x))
                     ./ beta_tail_fraction(x, a, b, below, above);
  return {above + direct, below - direct};
}
