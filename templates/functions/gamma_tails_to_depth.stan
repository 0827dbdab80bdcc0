// {log P(X <= x), log P(X > x)} for a gamma with shape a and rate 1. Each tail has its continued
// fraction, and an expansion serves the centre of a large shape, where those converge slowly.
// A depth of 40 suits every shape, and a lower one is for shapes far below 150.
array[] vector gamma_tails_to_depth(vector log_x, vector a, int depth) {
  int N = rows(a);
  vector[N] x = exp(log_x);
  vector[N] high = is_positive(x - a - 1);
  vector[N] low = 1 - high;
  vector[N] central = is_positive(a - 150) .* is_positive(0.3 * a - abs(x - a));
  // A method is given a harmless value on the rows that it does not serve.
  vector[N] x_low = (1 - central) .* low .* x;
  vector[N] excess = high .* (x - a) + low + central .* a;
  vector[N] below = a + 2 * depth;
  vector[N] above = excess + (2 * depth + 1);
  for (i in 1:depth) {
    int m = depth - i;
    below = a + 2 * m - (a + m) .* x_low ./ (a + (2 * m + 1) + (m + 1) * x_low ./ below);
    above = excess + (2 * m + 1) + (m + 1) * (a - (m + 1)) ./ above;
  }
  vector[N] by_fraction = a .* log_x - x - lgamma(a) - log(low .* below + high .* above);
  if (depth < 40) {
    return ordered_tails(by_fraction, low);
  }
  vector[N] by_expansion = log_large_gamma_tail(central .* (x ./ a - 1), a + 150 * (1 - central),
                                                high - low);
  return ordered_tails(central .* by_expansion + (1 - central) .* by_fraction, low);
}
