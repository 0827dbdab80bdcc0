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
