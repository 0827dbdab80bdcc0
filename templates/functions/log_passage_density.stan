// The log density of the time at which a diffusion between 0 and 1 first reaches 0 from `start`.
// Its drift towards 0 is normal, with the mean `towards` and the sd `spread`.
vector log_passage_density(vector time, vector start, vector towards, vector spread) {
  vector[rows(time)] widening = 1 + square(spread) .* time;
  vector[rows(time)] tilt = towards .* (2 * start - towards .* time) + square(spread .* start);
  return log_first_passage(time, start) + 0.5 * (tilt ./ widening - log(widening));
}
