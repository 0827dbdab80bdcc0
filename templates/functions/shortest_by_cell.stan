// The shortest time in each of J cells. A cell with no times gets the shortest of all.
vector shortest_by_cell(vector time, array[] int cell, int J) {
  vector[J] shortest = rep_vector(min(time), J);
  shortest[cell] = time;
  for (n in 1:size(cell)) {
    shortest[cell[n]] = fmin(shortest[cell[n]], time[n]);
  }
  return shortest;
}
