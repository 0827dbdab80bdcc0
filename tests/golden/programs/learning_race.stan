// Written by stangen for the model:
//
//   # Learned values drive a race of diffusions, with a racer for each option.
//   # A racer is faster if its option is worth more.
//   # Columns: subject, trial, choice (1, 2 or 3), reward (0 or 1), rt (in seconds).
//   rt | dec(choice) ~ race(wald(urgency + beta*q, threshold=b), ndt=t0)
//   sequence trial | subject
//   state q[choice] = 0 -> q[choice] + alpha*(reward - q[choice])
//   logit(alpha), beta, log(b) ~ 1 + (1|subject)
//   params t0
//   urgency ~ normal(1, 1);  beta ~ normal(0, 3);  sd_* ~ normal(0, 0.5)
//   reward ~ bernoulli(ifelse(choice == 1, 0.8, 0.3))  # the task: simulated, never scored
//
// Optimized for speed: precomputed data, vectorized states.
// For the plain program, which has the same posterior, use optimize=False or --no-optimize.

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

  // erfc(x), times exp(x^2) on the rows where the mask `far` is 1. There x must be above 17, where
  // erfc itself adds nothing to its continued fraction. `squared` is x^2.
  vector scaled_erfc(vector x, vector squared, vector far) {
    vector[rows(x)] fraction = squared + 0.5 - 0.5 ./ (squared + 2.5 - 3 ./ (squared + 4.5));
    return erfc(x) + far .* x ./ (sqrt(pi()) * fraction);
  }

  // The log probability that a diffusion with noise 1 has yet to reach its threshold. That is half
  // of erfc(direct) - exp(2 drift threshold) erfc(mirror), with far tails scaled up.
  vector log_wald_survival(vector time, vector drift, vector threshold) {
    int N = rows(time);
    vector[N] root = sqrt(2 * time);
    vector[N] travelled = drift .* time;
    vector[N] direct = (travelled - threshold) ./ root;
    vector[N] mirror = (travelled + threshold) ./ root;
    vector[N] direct_far = is_positive(direct - 17);
    vector[N] mirror_far = is_positive(mirror - 17);
    vector[N] squared = square(direct);
    vector[N] log_weight = (2 - 2 * mirror_far) .* drift .* threshold
                           + (direct_far - mirror_far) .* squared;
    return log(scaled_erfc(direct, squared, direct_far)
               - exp(log_weight) .* scaled_erfc(mirror, square(mirror), mirror_far))
           - direct_far .* squared - log(2);
  }

  // Each row's log likelihood under the race family.
  vector race_of_3_wald_by_mu_log_density(
      vector y, array[] int dec, vector mu_1, vector threshold, vector mu_2, vector mu_3,
      vector ndt) {
    int N = size(y);
    vector[N] elapsed = y - ndt;
    vector[N] past = is_above_zero(elapsed);
    vector[N] x = past .* elapsed + (1 - past);
    vector[N] root_of_winner = sqrt(x);
    vector[N] decision = to_vector(dec);
    vector[N] racer_1_wins = 1 - is_positive(abs(decision));
    vector[N] racer_2_wins = 1 - is_positive(abs(decision - 1));
    vector[N] racer_3_wins = 1 - is_positive(abs(decision - 2));
    vector[N] winner_mu = racer_1_wins .* mu_1 + racer_2_wins .* mu_2 + racer_3_wins .* mu_3;
    vector[N] z_of_winner = (winner_mu .* x - threshold) ./ root_of_winner;
    vector[N] loser_1_mu = (1 - racer_1_wins) .* mu_1 + racer_1_wins .* mu_2;
    vector[N] won_by_2 = racer_1_wins + racer_2_wins;
    vector[N] loser_2_mu = (1 - won_by_2) .* mu_2 + won_by_2 .* mu_3;
    return log(threshold ./ (sqrt(2 * pi()) * x .* root_of_winner)) - 0.5 * square(z_of_winner)
        + log_wald_survival(x, loser_1_mu, threshold)
        + log_wald_survival(x, loser_2_mu, threshold) + log(past);
  }
}
data {
  int<lower=1> N;                                  // rows, sorted by position in their sequence
  real<lower=0> t0_limit;                          // the response time that t0 must stay below
  vector[N] rt;                                    // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  int<lower=1> N_steps;                            // rows in the longest sequence
  array[N] int<lower=1, upper=N> step_rows;        // the rows, by position in their sequence
  array[N_steps] int<lower=1> step_first;          // where each position starts among them
  array[N_steps] int<lower=1> step_count;          // how many sequences reach it
  array[N] int<lower=1> q_choice_source;           // where each row finds q[choice] in q_history
  vector[N] reward;                                // column of the data
  array[N] int<lower=1> q_1_source;                // where each row finds q[1] in q_history
  array[N] int<lower=1> q_2_source;                // where each row finds q[2] in q_history
  array[N] int<lower=1> q_3_source;                // where each row finds q[3] in q_history
  array[N] int<lower=0, upper=2> dec;              // the winner, numbered from 0: 1, 2 and 3

  // Numbers in the priors, which stangen computes from the data.
  real log_b_prior_location;  // location of the prior of log_b
  real log_b_prior_scale;     // scale of the prior of log_b
}
parameters {
  real logit_alpha;                  // population mean of alpha, on the logit scale
  real beta;                         // population mean of beta
  real urgency;                      // urgency, shared by all rows
  real log_b;                        // population mean of b, on the log scale
  real<lower=0, upper=t0_limit> t0;  // non-decision time of rt
  real<lower=0> sd_subject__alpha;   // spread of logit(alpha) across subject
  real<lower=0> sd_subject__beta;    // spread of beta across subject
  real<lower=0> sd_subject__b;       // spread of log(b) across subject
  matrix[3, N_subject] z_subject;    // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: alpha, beta, b.
  matrix[N_subject, 3] r_subject =
      diag_pre_multiply([sd_subject__alpha, sd_subject__beta, sd_subject__b]', z_subject)';
}
model {
  vector[N] q_choice;  // q[choice], before each row's events
  vector[N_subject] logit_alpha_by_subject = logit_alpha + r_subject[:, 1];
  vector[N_subject] alpha = inv_logit(logit_alpha_by_subject);
  // Every value of q: each row's update, and at the end its start.
  vector[N + 1] q_history = rep_vector(0, N + 1);
  // All sequences step together, one position at a time.
  for (t in 1:N_steps) {
    array[step_count[t]] int now = segment(step_rows, step_first[t], step_count[t]);
    q_choice[now] = q_history[q_choice_source[now]];
    q_history[now] = q_choice[now] + alpha[subject[now]] .* (reward[now] - q_choice[now]);
  }
  vector[N] q_1 = q_history[q_1_source];  // q[1], before each row's events
  vector[N] q_2 = q_history[q_2_source];  // q[2], before each row's events
  vector[N] q_3 = q_history[q_3_source];  // q[3], before each row's events
  vector[N_subject] beta_by_subject = beta + r_subject[:, 2];
  vector[N] mu_1 = urgency + beta_by_subject[subject] .* q_1;
  vector[N_subject] log_b_by_subject = log_b + r_subject[:, 3];
  vector[N_subject] b = exp(log_b_by_subject);
  vector[N] threshold_by_row = b[subject];
  vector[N] mu_2 = urgency + beta_by_subject[subject] .* q_2;
  vector[N] mu_3 = urgency + beta_by_subject[subject] .* q_3;

  // Priors
  beta ~ normal(0, 3);
  urgency ~ normal(1, 1);
  sd_subject__alpha ~ normal(0, 0.5);
  sd_subject__beta ~ normal(0, 0.5);
  sd_subject__b ~ normal(0, 0.5);

  // Default priors
  logit_alpha ~ normal(0, 1.5);
  log_b ~ student_t(3, log_b_prior_location, log_b_prior_scale);
  // t0 has a flat prior between its bounds.

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(race_of_3_wald_by_mu_log_density(rt, dec, mu_1, threshold_by_row, mu_2, mu_3,
      rep_vector(t0, N)));
}
