// The log probability that a linear ballistic accumulator has arrived: the normal's upper tail,
// averaged over the drifts that it needs, and scaled if they are far out.
vector log_lba_arrival(vector time, vector drift, vector threshold, vector start, vector sd) {
  int N = rows(time);
  vector[N] unit = sqrt(0.5) ./ sd;
  array[3] vector[N] range = ballistic_range(time, threshold, start, unit);
  vector[N] width = range[2];
  vector[N] low = range[1] - drift .* unit - 0.5 * width;
  vector[N] high = low + width;
  vector[N] far = is_positive(low - 17);
  vector[N] log_scale = far .* square(low);
  vector[N] area = erfc_integral(low, far)
                   - erfc_integral(high, far) .* exp(log_scale - far .* square(high));
  vector[N] early = log(0.5 * area ./ width) - log_scale - log_Phi(drift ./ sd);
  // Past the median, the survivor has more digits.
  vector[N] late = is_positive(early + log(2));
  vector[N] log_left = log_lba_survival(time, drift, threshold, start, sd);
  return (1 - late) .* early + log1m(late .* exp(log_left));
}
