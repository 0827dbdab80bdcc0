// Turns z into values that would be normal with the precision C C' and the mean (C C') \ pull, if z
// were standard normal. With its Jacobian, the posterior is exact for any C and pull.
vector adaptive_vector(vector z, matrix C, vector pull) {
  return mdivide_right_tri_low((mdivide_left_tri_low(C, pull) + z)', C)';
}
