// The log probability that a diffusion with noise 1 has yet to reach its threshold. That is half
// of erfc(direct) - exp(2 drift threshold) erfc(mirror), with far tails scaled up.
vector log_wald_survival(vector time, vector drift, vector threshold) {
  int N = rows(time);
  vector[N] root = sqrt(2 * time);
  vector[N] travelled = drift .* time;
  vector[N] direct = (travelled - threshold) ./ root;
  vector[N] mirror = (travelled + threshold) ./ root;
  vector[N] direct_far = is_positive(direct - 17);
  vector[N] mirror_far = is_positive(mirror - 17);
  vector[N] squared = square(direct);
  vector[N] log_weight = (2 - 2 * mirror_far) .* drift .* threshold
                         + (direct_far - mirror_far) .* squared;
  return log(scaled_erfc(direct, squared, direct_far)
             - exp(log_weight) .* scaled_erfc(mirror, square(mirror), mirror_far))
         - direct_far .* squared - log(2);
}
