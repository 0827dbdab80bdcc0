// The log of what a drift multiplies a driftless diffusion's density by. The drift towards 0 is
// normal, with the mean `towards` and the sd `spread`.
vector log_passage_tilt(vector time, vector start, vector towards, vector spread) {
  vector[rows(time)] widening = 1 + square(spread) .* time;
  vector[rows(time)] tilt = towards .* (2 * start - towards .* time) + square(spread .* start);
  return 0.5 * (tilt ./ widening - log(widening));
}
