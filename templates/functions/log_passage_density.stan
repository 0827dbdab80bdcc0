// The log density of the time at which a diffusion between 0 and 1 first reaches 0 from `start`.
// Its drift towards 0 is normal, with the mean `towards` and the sd `spread`.
vector log_passage_density(vector time, vector start, vector towards, vector spread) {
  return log_passage_series(time, start, sin(pi() * start), cos(pi() * start))
         + log_passage_tilt(time, start, towards, spread);
}
