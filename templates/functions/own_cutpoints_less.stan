// The first cutpoint of each row's group less its mu, then the second, and so on.
vector own_cutpoints_less(vector cutpoints, array[] int sizes, array[] int group, vector mu) {
  matrix[size(sizes), max(sizes)] table = cutpoints_by_group(cutpoints, sizes);
  return to_vector(table[group]) - repeated(mu, max(sizes));
}
