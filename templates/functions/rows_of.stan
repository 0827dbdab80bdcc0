// A matrix's rows as an array, which is what the multivariate normal takes many of.
array[] row_vector rows_of(matrix x) {
  array[rows(x)] row_vector[cols(x)] result;
  for (j in 1:rows(x)) {
    result[j] = x[j];
  }
  return result;
}
