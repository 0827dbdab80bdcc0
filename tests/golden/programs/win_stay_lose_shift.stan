// Written by stangen for the model:
//
//   # A subject tends to stay after a win, and to shift after a loss.
//   # The log-odds of repeating a choice are `stay` after a win, and minus `shift` after a loss.
//   # Columns: subject, trial, choice (0 or 1), reward (0 or 1).
//   choice ~ last * ifelse(won, stay, -shift)
//   sequence trial | subject
//   state last = 0 -> 2*choice - 1
//   state won = 0 -> reward
//   stay, shift ~ 1 + (1|subject)
//   stay, shift ~ normal(0, 1.5);  sd_* ~ normal(0, 0.5)
//   reward ~ bernoulli(ifelse(choice == 1, 0.7, 0.3))  # the task: simulated, never scored
//
// With no data, taken as grouping columns: subject.
// With no values of 'choice' to look at, its family is taken to be bernoulli. To choose: choice |
// FAMILY ~ ...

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
}
data {
  int<lower=1> N;                                  // rows
  array[N] int<lower=0, upper=1> choice;           // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] trial;                                 // puts each sequence's rows in order
  vector[N] reward;                                // column of the data
}
transformed data {
  array[N] int trial_order = in_trial_order(subject, trial);
  vector[N] position = places_in_sequence(subject, trial_order);
  vector[N] last_before;  // last before each row's events
  vector[N] won_before;   // won before each row's events
  vector[N] choice_real = to_vector(choice);
  real last = 0;  // the state
  real won = 0;   // the state
  for (t in trial_order) {
    if (position[t] == 1) {  // a new sequence
      last = 0;
      won = 0;
    }
    last_before[t] = last;
    won_before[t] = won;
    last = 2 * choice_real[t] - 1;
    won = reward[t];
  }
}
parameters {
  real stay;                        // population mean of stay
  real shift;                       // population mean of shift
  real<lower=0> sd_subject__stay;   // spread of stay across subject
  real<lower=0> sd_subject__shift;  // spread of shift across subject
  matrix[2, N_subject] z_subject;   // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: stay, shift.
  matrix[N_subject, 2] r_subject =
      diag_pre_multiply([sd_subject__stay, sd_subject__shift]', z_subject)';
}
model {
  vector[N_subject] stay_by_subject = stay + r_subject[:, 1];
  vector[N_subject] shift_by_subject = shift + r_subject[:, 2];
  vector[N] if_won;
  for (n in 1:N) {
    if_won[n] = won_before[n] != 0 ? stay_by_subject[subject[n]] : -shift_by_subject[subject[n]];
  }
  vector[N] logit_mu = last_before .* if_won;

  // Priors
  stay ~ normal(0, 1.5);
  shift ~ normal(0, 1.5);
  sd_subject__stay ~ normal(0, 0.5);
  sd_subject__shift ~ normal(0, 0.5);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  choice ~ bernoulli_logit(logit_mu);
}
