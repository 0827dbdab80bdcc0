// The continued fraction x^a (1 - x)^b / (B(a, b) I_x(a, b)), for x <= (a + 4) / (a + b + 8),
// summed from its far end. The depth gives nine digits up to a + b = 1e6.
vector beta_fraction(vector x, vector a, vector b) {
  vector[rows(x)] bx = b .* x;
  vector[rows(x)] abx = a .* x + bx;
  real precision = fmin(1e6, max(append_row(a + b, 4)));
  real depth = ceil(1.5 + 3.2 * cbrt(precision));
  vector[rows(x)] rest = a + (2 * depth + 1);
  while (depth > 7) {
    rest = beta_fraction_step(rest, depth, x, a, bx, abx);
    depth -= 1;
  }
  // The steps that every precision needs run faster in a loop of fixed length.
  for (i in 1:7) {
    rest = beta_fraction_step(rest, 8 - i, x, a, bx, abx);
  }
  return a .* (1 - abx ./ rest);
}
