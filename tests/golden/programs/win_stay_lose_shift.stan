// Written by stangen for the model:
//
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

data {
  int<lower=1> N;                                  // rows
  array[N] int<lower=0, upper=1> choice;           // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  int<lower=1> N_steps;                            // rows in the longest sequence
  array[N] int<lower=1, upper=N> step_rows;        // the rows, by position in their sequence
  array[N_steps] int<lower=1> step_first;          // where each position starts among them
  array[N_steps] int<lower=1> step_count;          // how many sequences reach it
  array[N] int<lower=1> last_source;               // where each row finds last in last_history
  array[N] int<lower=1> won_source;                // where each row finds won in won_history
  vector[N] reward;                                // column of the data
}
transformed data {
  vector[N] last;  // last, before each row's events
  vector[N] won;   // won, before each row's events
  vector[N] choice_real = to_vector(choice);
  // Every value of last: each row's update, and at the end its start.
  vector[N + 1] last_history = rep_vector(0, N + 1);
  // Every value of won: each row's update, and at the end its start.
  vector[N + 1] won_history = rep_vector(0, N + 1);
  // All sequences step together, one position at a time.
  for (t in 1:N_steps) {
    array[step_count[t]] int now = segment(step_rows, step_first[t], step_count[t]);
    last[now] = last_history[last_source[now]];
    won[now] = won_history[won_source[now]];
    last_history[now] = 2 * choice_real[now] + -1;
    won_history[now] = reward[now];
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
  vector[N] won_case;
  for (n in 1:N) {
    won_case[n] = (won[n] != 0) ? stay_by_subject[subject[n]] : -shift_by_subject[subject[n]];
  }
  vector[N] logit_mu = last .* won_case;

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
