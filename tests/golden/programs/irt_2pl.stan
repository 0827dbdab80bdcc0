// Written by stangen for the model:
//
//   # Test items differ in difficulty and discrimination, and people in ability (Birnbaum, 1968).
//   # This is two-parameter item response theory. Standard normal abilities set the scale.
//   # Columns: person, item, correct (0 or 1).
//   correct ~ discrimination * (ability - difficulty)
//   ability ~ 0 + (1|person)
//   difficulty, log(discrimination) ~ 1 + (1|item)
//   sd_person__ability ~ constant(1)
//   difficulty ~ normal(0, 1);  log(discrimination) ~ normal(0, 0.5);  sd_item__* ~ normal(0, 1)
//
// With no data, taken as grouping columns: person and item.
// With no values of 'correct' to look at, its family is taken to be bernoulli. To choose: correct |
// FAMILY ~ ...

data {
  int<lower=1> N;                                // rows
  array[N] int<lower=0, upper=1> correct;        // the outcome
  int<lower=1> N_person;                         // levels of person
  array[N] int<lower=1, upper=N_person> person;  // each row's person
  int<lower=1> N_item;                           // levels of item
  array[N] int<lower=1, upper=N_item> item;      // each row's item
}
transformed data {
  real sd_person__ability = 1;  // spread of ability across person, fixed by its prior
}
parameters {
  real difficulty;                        // population mean of difficulty
  real log_discrimination;                // population mean of discrimination, on the log scale
  vector[N_person] z_person;              // each level's deviation, on a unit scale
  real<lower=0> sd_item__difficulty;      // spread of difficulty across item
  real<lower=0> sd_item__discrimination;  // spread of log(discrimination) across item
  matrix[2, N_item] z_item;               // each level's deviations, on a unit scale
}
transformed parameters {
  // Each person's deviations from the population: ability.
  vector[N_person] r_person = sd_person__ability * z_person;
  // Each item's deviations from the population: difficulty, discrimination.
  matrix[N_item, 2] r_item =
      diag_pre_multiply([sd_item__difficulty, sd_item__discrimination]', z_item)';
}
model {
  vector[N_item] log_discrimination_by_item = log_discrimination + r_item[:, 2];
  vector[N_item] discrimination = exp(log_discrimination_by_item);
  vector[N_item] difficulty_by_item = difficulty + r_item[:, 1];
  vector[N] logit_mu = discrimination[item] .* (r_person[person] - difficulty_by_item[item]);

  // Priors
  difficulty ~ normal(0, 1);
  log_discrimination ~ normal(0, 0.5);
  sd_item__difficulty ~ normal(0, 1);
  sd_item__discrimination ~ normal(0, 1);

  // Group effects
  z_person ~ std_normal();           // non-centered: this makes r_person normal
  to_vector(z_item) ~ std_normal();  // non-centered: this makes r_item normal

  // Likelihood
  correct ~ bernoulli_logit(logit_mu);
}
