// Of the time at which the diffusion of log_passage_density ends at 0: the log density if `part`
// is 0, and the log probability that it ends there by `time` if -1, or after `time` if 1.
vector log_passage_part(int part, vector time, vector start, vector towards, vector spread,
                        int reach) {
  if (part == 0) {
    return log_passage_density(time, start, towards, spread);
  }
  vector[rows(time)] since = part == 1 ? time : 1e-30 * time;
  vector[rows(time)] through = part == 1 ? 2 * time + 20 : time;
  return log_passage_between(since, through, start, towards, spread, reach);
}
