// The drifts with which a ballistic racer arrives just at `time`, in units of sqrt(2) sd: their
// middle, their width, and what remains to multiply a probability by. The closed forms cancel over
// a range below 1e-5, so a narrower one is widened about its middle. One that close to a drift of
// 0 is stretched, since probabilities are proportional to it there.
array[] vector ballistic_range(vector time, vector threshold, vector start, vector unit) {
  int N = rows(time);
  vector[N] rate = unit ./ time;
  vector[N] shortfall = 1e-5 ./ threshold - rate;
  vector[N] stretched = rate + is_positive(shortfall) .* shortfall;
  vector[N] width = start .* stretched;
  vector[N] narrowness = 1e-5 - width;
  return {threshold .* stretched - 0.5 * width, width + is_positive(narrowness) .* narrowness,
          rate ./ stretched};
}
