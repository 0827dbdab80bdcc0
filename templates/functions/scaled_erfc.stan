// erfc(x), times exp(x^2) on the rows where the mask `far` is 1. There x must be above 17, where
// erfc itself adds nothing to its continued fraction. `squared` is x^2.
vector scaled_erfc(vector x, vector squared, vector far) {
  vector[rows(x)] fraction = squared + 0.5 - 0.5 ./ (squared + 2.5 - 3 ./ (squared + 4.5));
  return erfc(x) + far .* x ./ (sqrt(pi()) * fraction);
}
