// log P(Z <= z < Z + E), for a standard normal Z and an exponential E. This is
// rate*(rate/2 - z) + log_Phi(z - rate), with the two squares of a great rate cancelled beforehand.
vector log_delayed(vector z, vector rate) {
  vector[rows(z)] x = z - rate;
  vector[rows(z)] above = is_positive(x);
  vector[rows(z)] far = is_positive(-35 - x);
  vector[rows(z)] near = 1 - far;
  vector[rows(z)] small_tail = 0.5 * erfc((above - 0.5) .* x * sqrt2());
  vector[rows(z)] w = near - far .* x;  // |x| where far, else a harmless 1
  vector[rows(z)] mills = far ./ (w + 1 ./ (w + 2 ./ (w + 3 ./ (w + 4 ./ w))));
  return near .* rate .* (rate / 2 - z) - 0.5 * square(far .* z) + log1m(above .* small_tail)
         + log(above + (near - above) .* small_tail + mills / sqrt(2 * pi()));
}
