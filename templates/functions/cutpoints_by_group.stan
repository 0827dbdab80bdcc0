// A row of cutpoints for each group, from all end to end. One with fewer repeats its last.
matrix cutpoints_by_group(vector cutpoints, array[] int sizes) {
  matrix[size(sizes), max(sizes)] table;
  int before = 0;
  for (g in 1:size(sizes)) {
    for (k in 1:max(sizes)) {
      table[g, k] = cutpoints[before + min(k, sizes[g])];
    }
    before += sizes[g];
  }
  return table;
}
