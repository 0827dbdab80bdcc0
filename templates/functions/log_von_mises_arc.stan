// The log integral of exp(kappa (cos(t) - 1)) over an arc within a turn of 0. It is summed over
// the four half turns on which the integrand only falls, each up to where it has faded.
vector log_von_mises_arc(vector start, vector end, vector kappa) {
  int N = rows(kappa);
  array[2] vector[20] rule = legendre_rule();
  array[4] real peak = {-2 * pi(), 0, 0, 2 * pi()};
  array[4] real side = {1, -1, 1, -1};
  vector[N] log_total = rep_vector(negative_infinity(), N);
  for (h in 1:4) {
    vector[N] one_end = side[h] * (start - peak[h]);
    vector[N] other_end = side[h] * (end - peak[h]);
    vector[N] near = fmin(one_end, other_end);
    vector[N] far = fmax(one_end, other_end);
    near -= is_positive(-near) .* near;
    vector[N] level = cos(near) - 30 ./ kappa;
    vector[N] fades = is_positive(level + 1);
    vector[N] faded = fades .* acos(fades .* level) + (1 - fades) * pi();
    vector[N] width = far - near - is_positive(far - faded) .* (far - faded);
    vector[N] used = is_positive(width);
    vector[N] total = rep_vector(0, N);
    for (i in 1:20) {
      // A difference of cosines is taken as a product, which keeps its digits at a high kappa.
      vector[N] half_step = rule[1, i] / 2 * used .* width;
      total += rule[2, i] * exp(-2 * kappa .* sin(near + half_step) .* sin(half_step));
    }
    vector[N] log_peak = -2 * kappa .* square(sin(near / 2));
    vector[N] log_part = log_peak + log(used .* width .* total + (1 - used));
    log_total = log_sum_exp(log_total, log_part - 1e300 * (1 - used));
  }
  return log_total;
}
