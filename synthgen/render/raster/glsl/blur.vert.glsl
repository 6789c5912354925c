/* Covers the blurred map, and finds the centre of each of its texels in the sharp one. */
void main()
{
  gl_Position = vec4(position.xy, 0.0, 1.0);
  v_centre = (0.5 * position.xy + 0.5) * viewport * view.shadow.z * view.shadow.y;
  v_texel = view.shadow.y;
}
