// log P(X <= h, Y <= k) for standard normals with correlation rho = tanh(t).
// Its derivative in rho is the bivariate density, so it is Phi(h) Phi(k) plus an integral from
// rho = 0. Deep in the tail of a negative rho those two cancel, so there it starts from rho = -1.
vector log_Phi2(vector h, vector k, vector rho) {
  int N = rows(h);
  vector[N] both = h + k;
  vector[N] deep = is_positive(-rho .* (square(both - abs(both)) + 32) - 32);
  vector[N] start = -50 * deep;
  vector[N] end = atanh(rho);
  // The density's exponent is -(A + B + A exp(-2t) + B exp(2t)); 1e-30 keeps the logs finite.
  vector[N] A = 0.125 * square(both) + 1e-30;
  vector[N] B = 0.125 * square(h - k) + 1e-30;
  vector[N] peak = 0.25 * log(A ./ B);
  vector[N] best = exp(2 * nearest_within(peak, 0.5 * (start + end), 0.5 * abs(end - start)));
  vector[N] least = A ./ best + B .* best;
  // The nodes go where the density is within exp(-19) of its highest.
  vector[N] reach = 0.5 * acosh((least + 19) ./ sqrt(4 * A .* B));
  vector[N] integral = plackett_integral(A, B, least, nearest_within(start, peak, reach),
                                         nearest_within(end, peak, reach));
  vector[N] depth = A + B + least;
  vector[N] shallow = 1 - deep;
  vector[N] log_h = log_Phi(h);
  vector[N] log_k = log_Phi(k);
  vector[N] lead = shallow .* (log_h + log_k + depth);
  vector[N] top = is_positive(lead) .* lead;
  vector[N] log_p = log(shallow .* exp(lead - top) + integral .* exp(-top)) + top - depth;
  // It is at most either margin. Past bounds of 1e8, rounding would otherwise make a false peak.
  return fmin(log_p, fmin(log_h, log_k));
}
