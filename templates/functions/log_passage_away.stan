// log P(a diffusion with a fixed drift ends at 0, after `time` where `late` is 1 and else by then).
// `speed` is the drift's size. Each image of the small-time series is a Wald time, and three give
// the lower tail up to 0.2, or the upper one if the speed is above 11. The large-time series gives
// the upper tail from 0.2. It takes no other times.
vector log_passage_away(vector time, vector late, vector start, vector towards, vector speed) {
  int N = rows(time);
  vector[N] by_images = 1 - late + late .* is_positive(speed - 11) .* is_positive(0.2 - time);
  vector[N] side = 2 * late .* by_images - 1;
  vector[N] early = fmin(time, 0.2);
  vector[N] nearer = 2 - start;
  vector[N] farther = 2 + start;
  vector[N] first = log_wald_tail(early, speed, start, side) - speed .* start;
  vector[N] second = log_wald_tail(early, speed, nearer, side) - speed .* nearer;
  vector[N] third = log_wald_tail(early, speed, farther, side) - speed .* farther;
  vector[N] images = first + log1p(exp(third - first) - exp(second - first));
  vector[N] after = fmax(time, 0.2);
  vector[N] decay = -0.5 * square(pi()) * after;
  vector[N] pull = square(towards);
  vector[N] waves = sin(pi() * start) ./ (pull + square(pi()));
  for (k in 2:4) {
    waves += k * sin(k * pi() * start) .* exp((k * k - 1) * decay) ./ (pull + square(k * pi()));
  }
  vector[N] log_waves = log(2 * pi() * waves) + decay - 0.5 * pull .* after;
  return by_images .* images + (1 - by_images) .* log_waves + towards .* start;
}
