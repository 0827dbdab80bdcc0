// The beta continued fraction from its term 2m - 1 on, given the `rest` from term 2m + 1 on.
// bx is b x, and abx is (a + b) x.
vector beta_fraction_step(vector rest, real m, vector x, vector a, vector bx, vector abx) {
  vector[rows(x)] mx = m * x;
  vector[rows(x)] am = a + m;
  vector[rows(x)] a2m = am + m;
  return a2m - 1 + m * (bx - mx) ./ (a2m - am .* (abx + mx) ./ rest);
}
