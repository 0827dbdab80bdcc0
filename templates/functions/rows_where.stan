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
