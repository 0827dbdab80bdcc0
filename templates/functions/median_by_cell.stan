// The median time in each of J cells. A cell with no times gets the shortest of the others.
vector median_by_cell(vector time, vector weight, array[] int cell, int J) {
  vector[J] limit = rep_vector(positive_infinity(), J);
  for (j in 1:J) {
    vector[size(cell)] is_inside;
    for (n in 1:size(cell)) {
      is_inside[n] = cell[n] == j;
    }
    if (sum(is_inside) > 0) {
      limit[j] = weighted_median(time, weight .* is_inside);
    }
  }
  for (j in 1:J) {
    if (is_inf(limit[j])) {
      limit[j] = min(limit);
    }
  }
  return limit;
}
