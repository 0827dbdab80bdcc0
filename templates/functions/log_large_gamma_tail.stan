// The log of a gamma's upper (side = 1) or lower (side = -1) tail at (1 + d) times its mean, for
// a shape above 150 and |d| < 0.3, by Temme's expansion (DLMF 8.12).
vector log_large_gamma_tail(vector d, vector a, vector side) {
  int N = rows(a);
  vector[N] r = d ./ (2 + d);
  vector[N] series = rep_vector(0, N);
  for (i in 1:8) {
    series = series .* square(r) + 1.0 / (19 - 2 * i);
  }
  // The signed root of 2 (d - log1p(d)), in a form that is smooth at 0.
  vector[N] eta = d .* sqrt((1 - r) .* (1 - r .* (1 - r) .* series));
  vector[N] c0 = -1.0 / 3 + eta .* (1.0 / 12 + eta .* (-2.0 / 135 + eta .* (1.0 / 864
      + eta .* (1.0 / 2835 + eta .* (-139.0 / 777600 + eta .* (1.0 / 25515
      - eta * 571.0 / 261273600))))));
  vector[N] c1 = -1.0 / 540 + eta .* (-1.0 / 288 + eta .* (1.0 / 378 + eta .* (-77.0 / 77760
      + eta / 4860)));
  vector[N] c2 = 25.0 / 6048 + eta .* (-139.0 / 51840 + eta / 1296);
  vector[N] z = side .* eta .* sqrt(a);
  vector[N] log_normal = log_Phi(-z);
  vector[N] hazard = exp(-0.5 * square(z) - log_normal) ./ sqrt(2 * pi() * a);
  return log_normal + log1p(side .* hazard .* (c0 + (c1 + c2 ./ a) ./ a));
}
