// log(I0(x)) - x, by the power series up to 14 and the asymptotic series beyond.
vector log_scaled_bessel_i0(vector x) {
  int N = rows(x);
  vector[N] large = is_positive(x - 14);
  vector[N] small_x = (1 - large) .* x;
  vector[N] large_x = large .* x + (1 - large);
  vector[N] power = square(small_x) / 4;
  vector[N] reciprocal = large ./ (8 * large_x);
  vector[N] near = rep_vector(1, N);
  vector[N] far = rep_vector(1, N);
  for (i in 1:24) {
    near = 1 + near .* power / square(25.0 - i);
  }
  for (i in 1:14) {
    far = 1 + far .* reciprocal * (square(29.0 - 2 * i) / (15 - i));
  }
  return log(near .* far ./ sqrt(large_x)) - small_x - large * (0.5 * log(2 * pi()));
}
