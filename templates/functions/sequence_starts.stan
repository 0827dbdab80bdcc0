// Where each sequence starts, among rows that are listed sequence by sequence.
array[] int sequence_starts(array[] int sequence) {
  vector[size(sequence)] is_start = rep_vector(1, size(sequence));
  for (i in 2:size(sequence)) {
    is_start[i] = sequence[i] != sequence[i - 1];
  }
  return rows_where(is_start);
}
