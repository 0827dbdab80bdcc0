// log P(x_low < X <= x_high, y_low < Y <= y_high) for standard normals with correlation rho,
// from the CDF at the corners. Unless `y_bounded`, Y has no lower bound and y_low is ignored.
vector log_normal_rectangle(vector x_low, vector x_high, vector y_low, vector y_high, vector rho,
                            int y_bounded) {
  int N = rows(rho);
  vector[N] x_radius = 0.5 * (x_high - x_low);
  vector[N] y_radius = y_bounded ? 0.5 * (y_high - y_low) : 1000 + abs(y_high);
  vector[N] x = x_high - x_radius;
  vector[N] y = y_high - y_radius;
  // Mirror each axis so that the density rises towards the top corner: then little cancels.
  vector[N] origin = rep_vector(0, N);
  vector[N] x_mode = nearest_within(rho .* nearest_within(origin, y, y_radius), x, x_radius);
  vector[N] y_mode = nearest_within(rho .* x_mode, y, y_radius);
  vector[N] x_side = 1 - 2 * is_positive(x - rho .* y_mode);
  vector[N] y_side = 1 - 2 * y_bounded * is_positive(y - rho .* x_mode);
  vector[N] r = x_side .* y_side .* rho;
  vector[N] x_top = x_side .* x + x_radius;
  vector[N] y_top = y_side .* y + y_radius;
  vector[N] x_bottom = x_top - 2 * x_radius;
  vector[N] top = log_Phi2(x_top, y_top, r);
  vector[N] outside = exp(log_Phi2(x_bottom, y_top, r) - top);
  if (y_bounded) {
    vector[N] y_bottom = y_top - 2 * y_radius;
    outside += exp(log_Phi2(x_top, y_bottom, r) - top)
               - exp(log_Phi2(x_bottom, y_bottom, r) - top);
  }
  return top + log1m(outside);
}
