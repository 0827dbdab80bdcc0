// log P(z < Z + E | Z <= z). Below -35 it is a ratio of two of Mills' continued fractions, since
// the difference of the two log probabilities would be lost in their rounding.
vector log_delayed_share(vector z, vector rate) {
  vector[rows(z)] far = is_positive(-35 - z);
  vector[rows(z)] near = 1 - far;
  vector[rows(z)] near_z = near .* z;
  vector[rows(z)] w = near - far .* z;  // |z| where far, else a harmless 1
  vector[rows(z)] v = w + rate;
  vector[rows(z)] w_rest = 1 ./ (w + 2 ./ (w + 3 ./ (w + 4 ./ w)));
  vector[rows(z)] v_rest = 1 ./ (v + 2 ./ (v + 3 ./ (v + 4 ./ v)));
  return near .* (log_delayed(near_z, rate) - log_Phi(near_z))
         - log1p(far .* (rate + v_rest - w_rest) ./ (w + w_rest));
}
