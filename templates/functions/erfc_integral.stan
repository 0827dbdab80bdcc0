// The integral of erfc from x up, times exp(x^2) on the rows where the mask `far` is 1. There x
// must be above 17, and a continued fraction avoids the difference, which would cancel.
vector erfc_integral(vector x, vector far) {
  vector[rows(x)] w = far .* x + (1 - far);  // x where far, else a harmless 1
  vector[rows(x)] rest = 0.5 ./ (w + 1 ./ (w + 1.5 ./ (w + 2 ./ (w + 2.5 ./ (w + 3 ./ w)))));
  return (exp(-square(x)) + far .* rest ./ (w + rest)) / sqrt(pi()) - x .* erfc(x);
}
