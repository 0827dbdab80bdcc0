// {log I_x(a, b), log(1 - I_x(a, b))}: both tails of the beta distribution, for 0 < x < 1.
// The fraction gives the tail in which it converges fast, and the other is its complement.
array[] vector log_beta_tails(vector x, vector a, vector b) {
  int N = rows(x);
  vector[N] above = is_past_beta_turn(x, a, b);
  vector[N] below = 1 - above;
  vector[N] direct = a .* log(x) + b .* log1m(x) - log(beta_tail_fraction(x, a, b, below, above))
                     + lgamma(a + b) - lgamma(a) - lgamma(b);
  vector[N] complement = log1m(exp(direct));
  return {below .* direct + above .* complement, below .* complement + above .* direct};
}
