// The log density of a linear ballistic accumulator's time. It averages a normal density, times
// the drift, over a range. That is mirrored into the upper tail, and scaled if it is far out.
vector log_lba_density(vector time, vector drift, vector threshold, vector start, vector sd) {
  int N = rows(time);
  vector[N] unit = sqrt(0.5) ./ sd;
  array[3] vector[N] range = ballistic_range(time, threshold, start, unit);
  vector[N] width = range[2];
  vector[N] zero = -drift .* unit;
  vector[N] middle = zero + range[1];
  vector[N] side = 2 * is_positive(middle) - 1;
  vector[N] inner = side .* middle - 0.5 * width;
  vector[N] outer = inner + width;
  vector[N] inner_squared = square(inner);
  vector[N] outer_squared = square(outer);
  vector[N] far = is_positive(inner - 17);
  vector[N] log_scale = far .* inner_squared;
  vector[N] inner_height = exp(log_scale - inner_squared);
  vector[N] outer_height = exp(log_scale - outer_squared);
  vector[N] mass = scaled_erfc(inner, inner_squared, far)
                   - scaled_erfc(outer, outer_squared, far .* outer_height);
  vector[N] moment = side .* (inner_height - outer_height) / sqrt(pi()) - zero .* mass;
  vector[N] zero_squared = square(zero);
  vector[N] zero_far = is_positive(zero - 17);
  vector[N] positive = scaled_erfc(zero, zero_squared, zero_far);
  return log(moment .* range[3] ./ (positive .* width .* time))
         + zero_far .* zero_squared - log_scale;
}
