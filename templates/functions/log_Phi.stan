// log Phi(z) for any finite z. Below -35, where erfc nears underflow, Mills' continued fraction.
vector log_Phi(vector z) {
  vector[rows(z)] above = is_positive(z);
  vector[rows(z)] far = is_positive(-35 - z);
  vector[rows(z)] near = 1 - far;
  vector[rows(z)] small_tail = 0.5 * erfc((above - 0.5) .* z * sqrt2());
  vector[rows(z)] far_z = far .* z;
  vector[rows(z)] w = near - far_z;  // |z| where far, else a harmless 1
  vector[rows(z)] mills = far ./ (w + 1 ./ (w + 2 ./ (w + 3 ./ (w + 4 ./ w))));
  return log1m(above .* small_tail) - 0.5 * square(far_z)
         + log(above + (near - above) .* small_tail + mills / sqrt(2 * pi()));
}
