// As log_passage_part, or with `is_delayed` as log_passage_delayed, for a start that is uniform
// over `range` around `start`. It is averaged by 10-point Gauss-Legendre quadrature.
vector log_passage_ranged(int part, vector time, vector start, vector towards, vector spread,
                          int reach, vector span, int is_delayed, vector range) {
  int N = rows(time);
  vector[5] node = to_vector(
    {0.0130467357414141, 0.0674683166555077, 0.160295215850488, 0.283302302935376,
     0.425562830509184});
  vector[5] weight = to_vector(
    {0.0333356721543441, 0.0747256745752902, 0.109543181257991, 0.134633359654998,
     0.147762112357376});
  vector[10] nodes = append_row(node, 1 - node);
  vector[10] weights = append_row(weight, weight);
  vector[N] nearest = start - 0.5 * range;
  if (N > 0) {
    if (max(abs(start - 0.5) + 0.5 * range) > 0.5) {
      reject("The starting point's range, bias - sz/2 to bias + sz/2, must lie within 0 and 1.");
    }
  }
  vector[N] width = range;
  if (part != 1) {
    // A very fast passage can only have begun at the near end of the range.
    vector[N] lead = towards .* time - nearest;
    vector[N] fading = 32 * time .* (1 + square(spread) .* time);
    width = fmin(range, lead + sqrt(square(fmin(lead, 0)) + fading));
  }
  vector[N] total = rep_vector(-1e300, N);
  for (i in 1:10) {
    vector[N] own = nearest + nodes[i] * width;
    vector[N] value;
    if (is_delayed) {
      value = log_passage_delayed(part, time, own, towards, spread, reach, span);
    } else {
      value = log_passage_part(part, time, own, towards, spread, reach);
    }
    total = log_sum_exp(total, log(weights[i]) + value);
  }
  return total + log(width ./ range);
}
