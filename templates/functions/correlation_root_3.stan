// A matrix L with L * L' = R, for many R at once: each entry is a vector with one value for each.
// R is exp(A) rescaled to a unit diagonal, for a symmetric 3 by 3 matrix A with a zero diagonal.
// So L is exp(A / 2) with rows of length 1: a Taylor series for X = A / 64, squared 5 times.
// As X^3 = p X + q I, each step needs only the weights in w0 I + w1 X + w2 X^2.
array[,] vector correlation_root_3(vector A12, vector A13, vector A23) {
  int M = rows(A12);
  vector[M] a = A12 / 64;
  vector[M] b = A13 / 64;
  vector[M] c = A23 / 64;
  vector[M] p = square(a) + square(b) + square(c);
  vector[M] q = 2 * a .* b .* c;
  vector[M] w0 = rep_vector(0, M);
  vector[M] w1 = w0;
  vector[M] w2 = w0;
  for (k in 0:12) {
    vector[M] w3 = w2;
    w2 = w1;
    w1 = w0 + p .* w3;
    w0 = q .* w3 + inv(tgamma(13 - k));
  }
  for (step in 1:5) {
    vector[M] w3 = 2 * w1 .* w2;
    vector[M] w4 = square(w2);
    w2 = square(w1) + 2 * w0 .* w2 + p .* w4;
    w1 = 2 * w0 .* w1 + p .* w3 + q .* w4;
    w0 = square(w0) + q .* w3;
  }
  vector[M] L12 = w1 .* a + w2 .* b .* c;
  vector[M] L13 = w1 .* b + w2 .* a .* c;
  vector[M] L23 = w1 .* c + w2 .* a .* b;
  return {unit_length({w0 + w2 .* (square(a) + square(b)), L12, L13}),
          unit_length({L12, w0 + w2 .* (square(a) + square(c)), L23}),
          unit_length({L13, L23, w0 + w2 .* (square(b) + square(c))})};
}
