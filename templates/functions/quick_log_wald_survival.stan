// As log_wald_survival, by its plain form where no row has a far tail.
vector quick_log_wald_survival(vector time, vector drift, vector threshold) {
  int N = rows(time);
  vector[N] root = sqrt(2 * time);
  vector[N] travelled = drift .* time;
  vector[N] direct = (travelled - threshold) ./ root;
  vector[N] mirror = (travelled + threshold) ./ root;
  vector[N] log_p;
  real farthest = max(mirror);
  // One pass. stanli is slow on vectors under an `if`, unless that is in an outermost `while`.
  while (farthest != negative_infinity()) {
    if (farthest < 17) {
      log_p = log(0.5 * (erfc(direct) - exp(2 * drift .* threshold) .* erfc(mirror)));
    } else {
      log_p = log_wald_survival(time, drift, threshold);
    }
    farthest = negative_infinity();
  }
  return log_p;
}
