// {log P(Z <= z), log P(Z > z)} for a standard skew normal. Its light tail is integrated, since
// Owen's T cancels there; the light and the heavy tail sum to twice a normal tail.
array[] vector log_skew_normal_tails(vector z, vector alpha) {
  int N = rows(z);
  array[2] vector[20] rule = legendre_rule();
  vector[N] side = 2 * is_positive(z) - 1;
  vector[N] is_heavy = is_positive(side .* alpha);
  vector[N] distance = side .* z;
  vector[N] slant = (2 * is_heavy - 1) .* side .* alpha;
  vector[N] reach = 60 ./ (1 + square(alpha));
  vector[N] width = reach ./ (sqrt(square(z) + reach) + distance);
  vector[N] peak = log_Phi(-slant .* distance) - 0.5 * square(z);
  vector[N] total = rep_vector(0, N);
  for (i in 1:20) {
    vector[N] x = distance + rule[1, i] * width;
    vector[N] slanted = -slant .* x;  // named, or stanli's gradient is NaN
    total += rule[2, i] * exp(log_Phi(slanted) - 0.5 * square(x) - peak);
  }
  vector[N] light = peak + log(sqrt(2 / pi()) * width .* total);
  vector[N] heavy = log_diff_exp(log(2) + log_Phi(-distance), light);
  return ordered_tails(is_heavy .* heavy + (1 - is_heavy) .* light, (1 - side) / 2);
}
