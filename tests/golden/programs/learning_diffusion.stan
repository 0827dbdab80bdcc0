// Written by stangen for the model:
//
//   # Learned values set the drift of a diffusion model (Pedersen, Frank and Biele, 2017).
//   # The drift is the difference of the two values, times `scaling`.
//   # Columns: subject, trial, pair (of options), response (1 for the better one), reward (0 or 1),
//   # rt (in seconds).
//   rt | wiener + dec(response) ~ scaling * (q[pair, 1] - q[pair, 0])
//   sequence trial | subject
//   state q[pair, response] = 0.5 -> q[pair, response] + alpha*(reward - q[pair, response])
//   logit(alpha), scaling, log(bs) ~ 1 + (1|subject)
//   scaling ~ normal(0, 3);  bias ~ constant(0.5);  sd_* ~ normal(0, 0.5)
//   reward ~ bernoulli(ifelse(response == 1, 0.8, 0.2))  # the task: simulated, never scored
//
// With no data, taken as index columns: pair.
// With no data, taken as grouping columns: subject.

functions {
  // The rows, sequence by sequence, and within each from its first trial to its last.
  array[] int in_trial_order(array[] int sequence, vector trial) {
    int N = rows(trial);
    array[N] int by_trial = sort_indices_asc(trial);
    vector[N] place = to_vector(sequence[by_trial]) * N + linspaced_vector(N, 1, N);
    return by_trial[sort_indices_asc(place)];
  }

  // Each row's place in its sequence, from 1. `in_order` lists the rows sequence by sequence.
  vector places_in_sequence(array[] int sequence, array[] int in_order) {
    vector[size(sequence)] place = rep_vector(1, size(sequence));
    for (i in 2:size(sequence)) {
      if (sequence[in_order[i]] == sequence[in_order[i - 1]]) {
        place[in_order[i]] = place[in_order[i - 1]] + 1;
      }
    }
    return place;
  }

  // 1 where x is above 0, else 0. It is exact for the tiniest values, which an outcome may take.
  vector is_above_zero(vector x) {
    return ceil(x ./ (1 + 2 * abs(x)));
  }

  // 1 where x is above 0, else 0: a mask that selects without a slow branch.
  // It holds for 0 and for magnitudes from 1e-23 to 1e300; smaller ones count as 0.
  vector is_positive(vector x) {
    return ceil(1e-300 * x);
  }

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

  // Each row's log likelihood under the wiener family.
  vector wiener_log_density(
      vector y, array[] int dec, vector mu, vector bs, vector ndt, vector bias) {
    int N = size(y);
    vector[N] elapsed = y - ndt;
    vector[N] past = is_above_zero(elapsed);
    vector[N] x = past .* elapsed + (1 - past);
    vector[N] time = x ./ square(bs);
    vector[N] side = 2 * to_vector(dec) - 1;
    vector[N] start = to_vector(dec) - side .* bias;
    vector[N] sine = sin(pi() * start);
    vector[N] cosine = cos(pi() * start);
    vector[N] towards = side .* mu .* bs;
    vector[N] tilt = towards .* (start - 0.5 * towards .* time);
    return log_passage_series(time, start, sine, cosine) + tilt - 2 * log(bs) + log(past);
  }
}
data {
  int<lower=1> N;                                  // rows
  vector[N] rt;                                    // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] trial;                                 // puts each sequence's rows in order
  int<lower=1> K_pair;                             // levels of pair
  array[N] int<lower=1> pair;                      // pair, with its levels numbered from 1
  array[N] int<lower=0, upper=1> response;         // column of the data
  vector[N] reward;                                // column of the data
}
transformed data {
  real fastest_rt = min(rt);  // what the non-decision time must stay below
  real bias = 0.5;            // relative starting point of rt, fixed by its prior
  array[N] int trial_order = in_trial_order(subject, trial);
  vector[N] position = places_in_sequence(subject, trial_order);
  int K_response = 2;  // levels of response
}
parameters {
  real logit_alpha;                     // population mean of alpha, on the logit scale
  real scaling;                         // population mean of scaling
  real log_bs;                          // population mean of bs, on the log scale
  real<lower=0, upper=fastest_rt> ndt;  // non-decision time of rt
  real<lower=0> sd_subject__alpha;      // spread of logit(alpha) across subject
  real<lower=0> sd_subject__scaling;    // spread of scaling across subject
  real<lower=0> sd_subject__bs;         // spread of log(bs) across subject
  matrix[3, N_subject] z_subject;       // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: alpha, scaling, bs.
  matrix[N_subject, 3] r_subject =
      diag_pre_multiply([sd_subject__alpha, sd_subject__scaling, sd_subject__bs]', z_subject)';
}
model {
  vector[N] q_pair_1_before;  // q[pair, 1] before each row's events
  vector[N] q_pair_0_before;  // q[pair, 0] before each row's events
  vector[N_subject] logit_alpha_by_subject = logit_alpha + r_subject[:, 1];
  vector[N_subject] alpha = inv_logit(logit_alpha_by_subject);
  // the state, for each pair and response (0, 1)
  matrix[K_pair, K_response] q = rep_matrix(0.5, K_pair, K_response);
  for (t in trial_order) {
    if (position[t] == 1) {  // a new sequence
      q = rep_matrix(0.5, K_pair, K_response);
    }
    q_pair_1_before[t] = q[pair[t], 2];
    q_pair_0_before[t] = q[pair[t], 1];
    q[pair[t], response[t] + 1] =
        q[pair[t], response[t] + 1] + alpha[subject[t]] * (reward[t] - q[pair[t], response[t] + 1]);
  }
  vector[N_subject] scaling_by_subject = scaling + r_subject[:, 2];
  vector[N] mu = scaling_by_subject[subject] .* (q_pair_1_before - q_pair_0_before);
  vector[N_subject] log_bs_by_subject = log_bs + r_subject[:, 3];
  vector[N_subject] bs = exp(log_bs_by_subject);
  vector[N] bs_by_row = bs[subject];

  // Priors
  scaling ~ normal(0, 3);
  sd_subject__alpha ~ normal(0, 0.5);
  sd_subject__scaling ~ normal(0, 0.5);
  sd_subject__bs ~ normal(0, 0.5);

  // Default priors
  logit_alpha ~ normal(0, 1.5);
  // ndt has a flat prior between its bounds.
  // AT UNIT SCALE: these suit data with means near 0 and sds near 1. Given the data, stangen would
  // scale them.
  log_bs ~ student_t(3, 0, 2.5);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(wiener_log_density(rt, response, mu, bs_by_row, rep_vector(ndt, N),
      rep_vector(bias, N)));
}
