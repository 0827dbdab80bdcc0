// log P(the diffusion of log_passage_density ends at 0, after `time`), for times from 0.2.
// Each term of the large-time series is averaged over the drifts of the paths that last so long,
// by the trapezoid rule with `reach` nodes on each side: 0 if the drift does not vary.
vector log_passage_after(vector time, vector start, vector towards, vector spread, int reach) {
  int N = rows(time);
  real pi2 = square(pi());
  vector[N] widening = 1 + square(spread) .* time;
  vector[N] tilt = towards .* (2 * start - towards .* time) + square(spread .* start);
  vector[N] middle = (towards + square(spread) .* start) ./ widening;
  vector[N] stride = 0.5 * spread ./ sqrt(widening);
  vector[N] decay = -0.5 * pi2 * time;
  vector[N] wave1 = sin(pi() * start);
  vector[N] wave2 = 2 * sin(2 * pi() * start) .* exp(3 * decay);
  vector[N] wave3 = 3 * sin(3 * pi() * start) .* exp(8 * decay);
  vector[N] wave4 = 4 * sin(4 * pi() * start) .* exp(15 * decay);
  vector[N] total = rep_vector(0, N);
  real mass = 0;
  for (i in 0:(2 * reach)) {
    real weight = exp(-0.125 * square(i - reach));
    vector[N] pull = square(middle + (i - reach) * stride);
    total += weight * (wave1 ./ (pull + pi2) + wave2 ./ (pull + 4 * pi2)
                       + wave3 ./ (pull + 9 * pi2) + wave4 ./ (pull + 16 * pi2));
    mass += weight;
  }
  return log(2 * pi() / mass * total) + decay + 0.5 * (tilt ./ widening - log(widening));
}
