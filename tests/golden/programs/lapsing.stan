// Written by stangen for the model:
//
//   # A hidden Markov chain switches each subject between runs of attending and of guessing.
//   # Columns: subject, trial, evidence (signed), choice (1 for positive).
//   choice ~ mixture(markov(stay_engaged, stay_lapsing), bernoulli(p), bernoulli(0.5))
//   sequence trial | subject
//   p = inv_logit(beta*evidence)
//   log(beta) ~ 1 + (1 | subject)
//   log(beta) ~ normal(1, 1)
//   logit(stay_engaged) ~ normal(3, 1)
//   logit(stay_lapsing) ~ normal(2, 1)
//
// With no data, taken as numeric columns: evidence.
// With no data, taken as grouping columns: subject.
// If a name beside '*' is a parameter and not a column, declare it, keeping only the parameters in
// this line: params evidence

functions {
  // The rows, sequence by sequence, and within each from its first trial to its last.
  array[] int in_trial_order(array[] int sequence, vector trial) {
    int N = rows(trial);
    array[N] int by_trial = sort_indices_asc(trial);
    vector[N] place = to_vector(sequence[by_trial]) * N + linspaced_vector(N, 1, N);
    return by_trial[sort_indices_asc(place)];
  }

  // The rows on which `condition` is 1.
  array[] int rows_where(vector condition) {
    array[rows(condition)] int found = rep_array(0, rows(condition));
    int count = 0;
    for (n in 1:rows(condition)) {
      if (condition[n] == 1) {
        count += 1;
        found[count] = n;
      }
    }
    return head(found, count);
  }

  // Where each sequence starts, among rows that are listed sequence by sequence.
  array[] int sequence_starts(array[] int sequence) {
    vector[size(sequence)] is_start = rep_vector(1, size(sequence));
    for (i in 2:size(sequence)) {
      is_start[i] = sequence[i] != sequence[i - 1];
    }
    return rows_where(is_start);
  }

  // Each row's log likelihood under the bernoulli family.
  vector bernoulli_log_density(array[] int y, vector logit_mu) {
    int N = size(y);
    vector[N] k = to_vector(y);
    return log_inv_logit((2 * k - 1) .* logit_mu);
  }

  // The forward algorithm: each row's log likelihood, given the earlier rows of its sequence.
  // `in_order` lists the rows sequence by sequence, and `starts` says where in it each one starts.
  vector markov_forward(array[] vector log_density, array[,] vector log_move,
                        array[] vector log_start, array[] int in_order, array[] int starts) {
    int K = size(log_density);
    vector[rows(log_density[1])] log_lik = rep_vector(0, rows(log_density[1]));
    for (s in 1:size(starts)) {
      int last = s < size(starts) ? starts[s + 1] - 1 : size(in_order);
      vector[K] belief = rep_vector(0, K);  // each state's log probability, given the rows so far
      for (i in starts[s]:last) {
        int t = in_order[i];
        vector[K] joint;
        for (k in 1:K) {
          if (i == starts[s]) {
            joint[k] = log_start[k, s] + log_density[k, t];
          } else {
            joint[k] = log_sum_exp(belief + to_vector(log_move[:, k, t])) + log_density[k, t];
          }
        }
        log_lik[t] = log_sum_exp(joint);
        belief = joint - log_lik[t];
      }
    }
    return log_lik;
  }
}
data {
  int<lower=1> N;                                  // rows
  array[N] int<lower=0, upper=1> choice;           // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] trial;                                 // puts each sequence's rows in order
  vector[N] evidence;                              // column of the data
}
transformed data {
  array[N] int trial_order = in_trial_order(subject, trial);
  int N_choice_sequences = size(sequence_starts(subject[trial_order]));
  array[N_choice_sequences] int choice_chain_starts = sequence_starts(subject[trial_order]);
}
parameters {
  real log_beta;                   // population mean of beta, on the log scale
  real logit_stay_engaged;         // transition probability of choice, on the logit scale
  real logit_stay_lapsing;         // transition probability of choice, on the logit scale
  real<lower=0> sd_subject__beta;  // spread of log(beta) across subject
  vector[N_subject] z_subject;     // each level's deviation, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: beta.
  vector[N_subject] r_subject = sd_subject__beta * z_subject;
}
model {
  vector[N_subject] log_beta_by_subject = log_beta + r_subject;
  vector[N_subject] beta = exp(log_beta_by_subject);
  vector[N] logit_mu1 = beta[subject] .* evidence;

  // Priors
  log_beta ~ normal(1, 1);
  logit_stay_engaged ~ normal(3, 1);
  logit_stay_lapsing ~ normal(2, 1);

  // Default priors
  sd_subject__beta ~ normal(0, 1);

  // Group effects
  z_subject ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  vector[N] choice_log_density1 = bernoulli_log_density(choice, logit_mu1);
  vector[N] choice_log_density2 = bernoulli_log_density(choice, rep_vector(0, N));
  real choice_density_total = sum(choice_log_density1) + sum(choice_log_density2);
  if (is_nan(choice_density_total)) {  // fmax() would hide it
    reject("A parameter of a family is out of range.");
  }
  choice_log_density1 = fmax(choice_log_density1, -1e300);
  choice_log_density2 = fmax(choice_log_density2, -1e300);
  // Each sequence starts from its stationary distribution.
  real choice_first_log_move_1_2 = log_inv_logit(-logit_stay_engaged);
  real choice_first_log_move_2_1 = log_inv_logit(-logit_stay_lapsing);
  real choice_log_balance1 = choice_first_log_move_1_2 - choice_first_log_move_2_1;
  real choice_log_balance2 = log_sum_exp(0, choice_log_balance1);
  vector[N_choice_sequences] choice_log_start1 =
      rep_vector(-choice_log_balance2, N_choice_sequences);
  vector[N_choice_sequences] choice_log_start2 =
      rep_vector(choice_log_balance1 - choice_log_balance2, N_choice_sequences);
  array[2, 2] vector[N] choice_log_move;  // from each hidden state to each, on the way into a row
  choice_log_move[1, 1] = rep_vector(log_inv_logit(logit_stay_engaged), N);
  choice_log_move[1, 2] = rep_vector(log_inv_logit(-logit_stay_engaged), N);
  choice_log_move[2, 1] = rep_vector(log_inv_logit(-logit_stay_lapsing), N);
  choice_log_move[2, 2] = rep_vector(log_inv_logit(logit_stay_lapsing), N);
  array[2] vector[N] choice_log_densities = {choice_log_density1, choice_log_density2};
  array[2] vector[N_choice_sequences] choice_log_starts = {choice_log_start1, choice_log_start2};
  real choice_log_likelihood = sum(markov_forward(choice_log_densities, choice_log_move,
      choice_log_starts, trial_order, choice_chain_starts));
  if (choice_log_likelihood < -1e299) {
    reject("No path of the hidden states can give the data.");
  }
  target += choice_log_likelihood;
}
