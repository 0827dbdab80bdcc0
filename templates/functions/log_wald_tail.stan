// The log probability that a diffusion with noise 1 has yet to reach its threshold where `side`
// is 1, and that it has reached it where `side` is -1.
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
