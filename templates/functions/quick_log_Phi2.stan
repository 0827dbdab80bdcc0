// As log_Phi2, whose integral needs few nodes where no row's density changes much from rho = 0.
vector quick_log_Phi2(vector h, vector k, vector rho) {
  int N = rows(h);
  vector[N] product = h .* k;
  vector[N] depth = 0.5 * (square(h) + square(k));
  vector[N] shared = square(rho);
  vector[N] change = (abs(rho .* product) + (depth + 3) .* shared) ./ (1 - shared);
  real panels = floor(fmax(max(change) / 4, max(depth) / 100)) + 1;
  vector[N] log_p;
  // One pass. stanli is slow on vectors under an `if`, unless that is in an outermost `while`.
  while (panels != 0) {
    if (panels <= 3) {
      vector[N] apart = 0.25 * erfc(-sqrt(0.5) * h) .* erfc(-sqrt(0.5) * k);
      vector[N] A = -0.25 * (depth + product);
      vector[N] B = -0.25 * (depth - product);
      log_p = log(apart + plackett_panels(A, B, rho, panels));
    } else {
      log_p = log_Phi2(h, k, rho);
    }
    panels = 0;
  }
  return log_p;
}
