// The row before each in its sequence; a first row has itself. `in_order` lists the rows in order.
array[] int previous_rows(array[] int sequence, array[] int in_order) {
  array[size(sequence)] int previous = linspaced_int_array(size(sequence), 1, size(sequence));
  for (i in 2:size(sequence)) {
    if (sequence[in_order[i]] == sequence[in_order[i - 1]]) {
      previous[in_order[i]] = in_order[i - 1];
    }
  }
  return previous;
}
