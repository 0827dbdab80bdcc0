// The integral of exp((1 + u^2) (A / u^2 + B)) / (pi (1 + u^2)) over u from 1 to
// sqrt((1 + rho) / (1 - rho)), by 8 Gauss-Legendre nodes in each of some equal panels.
vector plackett_panels(vector A, vector B, vector rho, real panels) {
  array[8] real nodes = {
    0.0198550717512, 0.1016667612932, 0.2372337950418, 0.4082826787522,
    0.5917173212478, 0.7627662049582, 0.8983332387068, 0.9801449282488
  };
  array[8] real weights = {
    0.0506142681452, 0.1111905172267, 0.1568533229389, 0.1813418916892,
    0.1813418916892, 0.1568533229389, 0.1111905172267, 0.0506142681452
  };
  int N = rows(A);
  vector[N] width = (sqrt((1 + rho) ./ (1 - rho)) - 1) / panels;
  vector[N] total = rep_vector(0, N);
  real panel = 0;
  while (panel < panels) {
    for (i in 1:8) {
      vector[N] u2 = square(1 + (panel + nodes[i]) * width);
      vector[N] spread = 1 + u2;
      total += weights[i] * exp(spread .* (A ./ u2 + B)) ./ spread;
    }
    panel += 1;
  }
  return total .* width / pi();
}
