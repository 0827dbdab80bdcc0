// As log_Phi, but its error is 1e-16 even where its value is smaller, which a sum cannot tell.
vector quick_log_Phi(vector z) {
  vector[rows(z)] log_p;
  real lowest = min(z);
  // One pass. stanli is slow on vectors under an `if`, unless that is in an outermost `while`.
  while (lowest != positive_infinity()) {
    if (lowest > -35) {
      log_p = log(0.5 * erfc(-sqrt(0.5) * z));
    } else {
      log_p = log_Phi(z);
    }
    lowest = positive_infinity();
  }
  return log_p;
}
