// The same direction, from -pi to pi.
vector wrapped_angle(vector angle) {
  return angle - 2 * pi() * round(angle / (2 * pi()));
}
