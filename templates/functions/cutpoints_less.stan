// The first cutpoint less each row's mu, then the second, and so on.
vector cutpoints_less(vector cutpoints, vector mu) {
  return to_vector(rep_matrix(cutpoints', rows(mu))) - repeated(mu, rows(cutpoints));
}
