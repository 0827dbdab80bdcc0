// The continued fraction x^a (1 - x)^b / (B(a, b) I_x(a, b)), for x <= (a + 1) / (a + b + 2),
// summed from its far end. The depth gives nine digits up to a + b = 1e6.
vector beta_fraction(vector x, vector a, vector b) {
  vector[rows(x)] bx = b .* x;
  vector[rows(x)] abx = a .* x + bx;
  real precision = fmin(1e6, max(append_row(a + b, 0.1)));
  real m = ceil(4.5 + 3.2 * cbrt(precision) + 10 * precision / (precision + 15));
  vector[rows(x)] rest = a + (2 * m + 1);
  while (m > 0) {
    vector[rows(x)] mx = m * x;
    vector[rows(x)] am = a + m;
    rest = am + m - am .* (abx + mx) ./ rest;
    rest = a + (2 * m - 1) + m * (bx - mx) ./ rest;
    m -= 1;
  }
  return a .* (1 - abx ./ rest);
}
