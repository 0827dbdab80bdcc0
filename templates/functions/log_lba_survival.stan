// The log probability that a linear ballistic accumulator has yet to arrive: that its drift lies
// between 0 and what it needs. It is taken from whichever normal tail is smaller, scaled if far.
vector log_lba_survival(vector time, vector drift, vector threshold, vector start, vector sd) {
  int N = rows(time);
  vector[N] unit = sqrt(0.5) ./ sd;
  array[3] vector[N] range = ballistic_range(time, threshold, start, unit);
  vector[N] width = range[2];
  vector[N] pull = drift .* unit;
  vector[N] middle = range[1] - pull;
  vector[N] above = is_positive(middle);
  vector[N] below = 1 - above;
  vector[N] side = above - below;
  vector[N] zero = -side .* pull;
  vector[N] inner = side .* middle - 0.5 * width;
  vector[N] outer = inner + width;
  vector[N] zero_squared = square(zero);
  vector[N] inner_squared = square(inner);
  vector[N] outer_squared = square(outer);
  vector[N] nearest = above .* zero + below .* inner;
  vector[N] far = is_positive(nearest - 17);
  vector[N] log_scale = far .* square(nearest);
  vector[N] inner_height = exp(log_scale - inner_squared);
  vector[N] outer_height = exp(log_scale - outer_squared);
  vector[N] tail = scaled_erfc(zero, zero_squared, far .* exp(log_scale - zero_squared));
  vector[N] area = (inner_height - outer_height) / sqrt(pi())
                   - inner .* scaled_erfc(inner, inner_squared, far .* inner_height)
                   + outer .* scaled_erfc(outer, outer_squared, far .* outer_height);
  vector[N] positive = above .* tail + below .* (2 - (1 - far) .* tail);
  return log(side .* (tail - area ./ width) .* range[3] ./ positive) - below .* log_scale;
}
