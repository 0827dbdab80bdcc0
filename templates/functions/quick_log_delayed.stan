// As log_delayed, by its plain form where no row's normal tail nears underflow.
vector quick_log_delayed(vector z, vector rate) {
  vector[rows(z)] gap = rate - z;
  vector[rows(z)] log_p;
  real farthest = max(gap);
  // One pass. stanli is slow on vectors under an `if`, unless that is in an outermost `while`.
  while (farthest != negative_infinity()) {
    if (farthest < 35) {
      log_p = rate .* (0.5 * rate - z) + log(0.5 * erfc(sqrt(0.5) * gap));
    } else {
      log_p = log_delayed(z, rate);
    }
    farthest = negative_infinity();
  }
  return log_p;
}
