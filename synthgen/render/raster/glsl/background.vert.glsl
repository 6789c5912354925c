/* One triangle that covers the viewport, at the far plane. */
void main()
{
  v_uv = 0.5 * position.xy + 0.5;
  gl_Position = vec4(position.xy, 0.9999999, 1.0);
}
