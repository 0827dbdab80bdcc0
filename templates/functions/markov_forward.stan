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
