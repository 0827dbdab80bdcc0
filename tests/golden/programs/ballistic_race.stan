// Written by stangen for the model:
//
//   # Two linear ballistic accumulators race to a response (Brown and Heathcote, 2008).
//   # Evidence for one response speeds its racer and slows the other.
//   # Columns: subject, evidence (positive for right), response (left or right), rt (in seconds).
//   rt | dec(response) ~ race(
//       left=lba(urgency - sensitivity*evidence, threshold=A + B, start=A),
//       right=lba(urgency + sensitivity*evidence, threshold=A + B, start=A), ndt=t0)
//   urgency, sensitivity, log(B) ~ 1 + (1|subject)
//   params A, t0
//   urgency ~ normal(2, 1);  sensitivity ~ normal(0, 2);  sd_* ~ normal(0, 0.5)
//
// With no data, taken as numeric columns: evidence.
// With no data, taken as grouping columns: subject.
// If a name beside '*' is a parameter and not a column, declare it, keeping only the parameters in
// this line: params evidence

functions {
  // 1 where x is above 0, else 0. It is exact for the tiniest values, which an outcome may take.
  vector is_above_zero(vector x) {
    return ceil(x ./ (1 + 2 * abs(x)));
  }

  // 1 where x is above 0, else 0: a mask that selects without a slow branch.
  // It holds for 0 and for magnitudes from 1e-23 to 1e300; smaller ones count as 0.
  vector is_positive(vector x) {
    return ceil(1e-300 * x);
  }

  // An lba's highest starting point, as it is, if that is possible.
  vector checked_start(vector start, vector threshold) {
    real room = min(start .* (threshold - start));
    if (room < 0) {
      reject("The start of an lba must lie between 0 and its threshold.");
    }
    return start;
  }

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

  // erfc(x), times exp(x^2) on the rows where the mask `far` is 1. There x must be above 17, where
  // erfc itself adds nothing to its continued fraction. `squared` is x^2.
  vector scaled_erfc(vector x, vector squared, vector far) {
    vector[rows(x)] fraction = squared + 0.5 - 0.5 ./ (squared + 2.5 - 3 ./ (squared + 4.5));
    return erfc(x) + far .* x ./ (sqrt(pi()) * fraction);
  }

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

  // Each row's log likelihood under the race family.
  vector race_of_2_lba_by_mu_log_density(
      vector y, array[] int dec, vector mu_1, vector threshold, vector start, vector sd,
      vector mu_2, vector ndt) {
    int N = size(y);
    vector[N] elapsed = y - ndt;
    vector[N] past = is_above_zero(elapsed);
    vector[N] x = past .* elapsed + (1 - past);
    vector[N] decision = to_vector(dec);
    vector[N] racer_1_wins = 1 - is_positive(abs(decision));
    vector[N] racer_2_wins = 1 - is_positive(abs(decision - 1));
    vector[N] winner_mu = racer_1_wins .* mu_1 + racer_2_wins .* mu_2;
    vector[N] top_start_of_winner = checked_start(start, threshold);
    vector[N] loser_mu = (1 - racer_1_wins) .* mu_1 + racer_1_wins .* mu_2;
    vector[N] top_start_of_loser = checked_start(start, threshold);
    return log_lba_density(x, winner_mu, threshold, top_start_of_winner, sd)
        + log_lba_survival(x, loser_mu, threshold, top_start_of_loser, sd) + log(past);
  }
}
data {
  int<lower=1> N;                                  // rows
  vector[N] rt;                                    // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  array[N] int<lower=0, upper=1> response;         // response, coded 0 for left, 1 for right
  vector[N] evidence;                              // column of the data
}
transformed data {
  real fastest_rt = min(rt);  // what the non-decision time must stay below
}
parameters {
  real urgency;                           // population mean of urgency
  real sensitivity;                       // population mean of sensitivity
  real log_B;                             // population mean of B, on the log scale
  real<lower=0> A;                        // highest starting point of rt
  real<lower=0, upper=fastest_rt> t0;     // non-decision time of rt
  real<lower=0> sd_subject__urgency;      // spread of urgency across subject
  real<lower=0> sd_subject__sensitivity;  // spread of sensitivity across subject
  real<lower=0> sd_subject__B;            // spread of log(B) across subject
  matrix[3, N_subject] z_subject;         // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: urgency, sensitivity, B.
  matrix[N_subject, 3] r_subject =
      diag_pre_multiply([sd_subject__urgency, sd_subject__sensitivity, sd_subject__B]', z_subject)';
}
model {
  vector[N_subject] urgency_by_subject = urgency + r_subject[:, 1];
  vector[N_subject] sensitivity_by_subject = sensitivity + r_subject[:, 2];
  vector[N] mu_1 = urgency_by_subject[subject] - sensitivity_by_subject[subject] .* evidence;
  vector[N_subject] log_B_by_subject = log_B + r_subject[:, 3];
  vector[N_subject] B = exp(log_B_by_subject);
  vector[N_subject] threshold = A + B;
  vector[N] threshold_by_row = threshold[subject];
  vector[N] mu_2 = urgency_by_subject[subject] + sensitivity_by_subject[subject] .* evidence;

  // Priors
  urgency ~ normal(2, 1);
  sensitivity ~ normal(0, 2);
  sd_subject__urgency ~ normal(0, 0.5);
  sd_subject__sensitivity ~ normal(0, 0.5);
  sd_subject__B ~ normal(0, 0.5);

  // Default priors
  // t0 has a flat prior between its bounds.
  // AT UNIT SCALE: these suit data with means near 0 and sds near 1. Given the data, stangen would
  // scale them.
  log_B ~ student_t(3, 0, 2.5);
  A ~ student_t(3, 0, 2.5);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(race_of_2_lba_by_mu_log_density(rt, response, mu_1, threshold_by_row,
      rep_vector(A, N), rep_vector(1, N), mu_2, rep_vector(t0, N)));
}
