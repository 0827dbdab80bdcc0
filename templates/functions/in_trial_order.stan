// The rows, sequence by sequence, and within each from its first trial to its last.
array[] int in_trial_order(array[] int sequence, vector trial) {
  int N = rows(trial);
  array[N] int by_trial = sort_indices_asc(trial);
  vector[N] place = to_vector(sequence[by_trial]) * N + linspaced_vector(N, 1, N);
  return by_trial[sort_indices_asc(place)];
}
