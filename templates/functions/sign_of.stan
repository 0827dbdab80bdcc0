// -1, 0 or 1.
real sign_of(real x) {
  return (x > 0) - (x < 0);
}
