// The log density of the time at which a driftless diffusion between 0 and 1 first reaches 0,
// by Navarro and Fuss's small-time series before 0.35 and their large-time series after.
// `sine` and `cosine` are of pi * start, which few rows differ in.
vector log_passage_series(vector time, vector start, vector sine, vector cosine) {
  int N = rows(time);
  vector[N] late = is_positive(time - 0.35);
  vector[N] early = 1 - late;
  vector[N] rate = -2 ./ time;
  vector[N] a = exp(rate .* (1 - start));
  vector[N] b = exp(rate .* (1 + start));
  vector[N] images = start + (start - 2) .* a + (start + 2) .* b
                     + a .* b .* ((start - 4) .* square(a) + (start + 4) .* square(b));
  vector[N] decay = -0.5 * square(pi()) * time;
  vector[N] waves
      = sine .* (1 + 4 * cosine .* exp(3 * decay) + (12 * square(cosine) - 3) .* exp(8 * decay));
  return log(early .* images ./ (time .* sqrt(2 * pi() * time)) + pi() * late .* waves)
         + 0.25 * early .* rate .* square(start) + late .* decay;
}
