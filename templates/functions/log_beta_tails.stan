// {log I_x(a, b), log(1 - I_x(a, b))}: both tails of the beta distribution, for 0 < x < 1.
// The fraction gives the tail in which it converges fast, and the other is its complement.
array[] vector log_beta_tails(vector x, vector a, vector b) {
  int N = rows(x);
  vector[N] precision = a + b;
  vector[N] above = is_positive(x - (a + 1) ./ (precision + 2));
  vector[N] below = 1 - above;
  vector[N] tail_x = below .* x + above .* (1 - x);
  vector[N] tail_a = below .* a + above .* b;
  vector[N] tail_b = below .* b + above .* a;
  vector[N] fraction = beta_fraction(tail_x, tail_a, tail_b);
  vector[N] direct = a .* log(x) + b .* log1m(x) - log(fraction)
                     + lgamma(precision) - lgamma(a) - lgamma(b);
  vector[N] complement = log1m(exp(direct));
  return {below .* direct + above .* complement, below .* complement + above .* direct};
}
