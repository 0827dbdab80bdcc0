// The integral of exp(least - A exp(-2t) - B exp(2t)) / (2 pi cosh(t)) over t from start to end,
// by 20 Gauss-Legendre nodes in mirrored pairs.
vector plackett_integral(vector A, vector B, vector least, vector start, vector end) {
  array[10] real nodes = {
    0.0765265211335, 0.2277858511416, 0.3737060887154, 0.5108670019508, 0.6360536807265,
    0.7463319064602, 0.8391169718222, 0.9122344282513, 0.9639719272779, 0.9931285991851
  };
  array[10] real weights = {
    0.1527533871307, 0.1491729864726, 0.1420961093184, 0.1316886384492, 0.1181945319615,
    0.1019301198172, 0.0832767415767, 0.0626720483341, 0.0406014298004, 0.0176140071392
  };
  int N = rows(A);
  vector[N] half_width = 0.5 * (end - start);
  vector[N] middle = exp(start + half_width);
  vector[N] total = rep_vector(0, N);
  for (i in 1:10) {
    vector[N] stride = exp(nodes[i] * half_width);
    vector[N] left = middle ./ stride;  // exp(t) at the two nodes
    vector[N] right = middle .* stride;
    vector[N] left2 = square(left);
    vector[N] right2 = square(right);
    total += weights[i] * (exp(least - A ./ left2 - B .* left2) .* left ./ (1 + left2)
                           + exp(least - A ./ right2 - B .* right2) .* right ./ (1 + right2));
  }
  return total .* half_width / pi();
}
