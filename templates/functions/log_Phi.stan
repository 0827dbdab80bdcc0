// log Phi(z) for any finite z. Below -35, where erfc nears underflow, an asymptotic series.
vector log_Phi(vector z) {
  vector[rows(z)] above = is_positive(z);
  vector[rows(z)] far = is_positive(-35 - z);
  vector[rows(z)] small_tail = 0.5 * erfc((above - 0.5) .* z * sqrt2());
  vector[rows(z)] far_z = far .* z;
  vector[rows(z)] r = far ./ (1 - far - far_z);  // 1 / |z| where far, else 0
  vector[rows(z)] r2 = square(r);
  vector[rows(z)] series = r .* (1 - r2 .* (1 - r2 .* (3 - r2 .* (15 - 105 * r2))));
  return log1m(above .* small_tail) - 0.5 * square(far_z)
         + log(above + (1 - above - far) .* small_tail + series / sqrt(2 * pi()));
}
