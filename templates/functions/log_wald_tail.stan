// As log_wald_survival where `side` is 1. Where it is -1, the log probability of having arrived.
vector log_wald_tail(vector time, vector drift, vector threshold, vector side) {
  int N = rows(time);
  vector[N] root = sqrt(2 * time);
  vector[N] travelled = drift .* time;
  vector[N] direct = side .* (travelled - threshold) ./ root;
  vector[N] mirror = (travelled + threshold) ./ root;
  vector[N] direct_far = is_positive(direct - 17);
  vector[N] mirror_far = is_positive(mirror - 17);
  vector[N] squared = square(direct);
  vector[N] log_weight = (2 - 2 * mirror_far) .* drift .* threshold
                         + (direct_far - mirror_far) .* squared;
  return log(scaled_erfc(direct, squared, direct_far)
             - side .* exp(log_weight) .* scaled_erfc(mirror, square(mirror), mirror_far))
         - direct_far .* squared - log(2);
}
