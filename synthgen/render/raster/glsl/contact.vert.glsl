/* Covers the viewport, for each step of contact shading. */
void main()
{
  gl_Position = vec4(position.xy, 0.0, 1.0);
  v_uv = 0.5 * position.xy + 0.5;
  COPY_UNIFORMS
}
