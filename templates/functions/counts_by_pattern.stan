// For each pattern that has a value: where it starts among the sorted rows, its number of rows, and
// its number of margins of rank 0, of rank 1 or less, and of rank 2 or less.
array[,] int counts_by_pattern(array[] vector ranks, array[] int sorted) {
  array[size(sorted), 5] int counts = rep_array(0, size(sorted), 5);
  int p = 0;
  for (i in 1:size(sorted)) {
    vector[size(ranks)] own = to_vector(ranks[:, sorted[i]]);
    vector[size(ranks)] previous = to_vector(ranks[:, sorted[max(i - 1, 1)]]);
    if (min(own) < 3) {
      if (i == 1 || max(abs(own - previous)) > 0) {
        p += 1;
        counts[p, 1] = i;
        for (j in 1:size(ranks)) {
          for (rank_at_most in 0:2) {
            counts[p, 3 + rank_at_most] += own[j] <= rank_at_most;
          }
        }
      }
      counts[p, 2] += 1;
    }
  }
  return counts[1:p];
}
