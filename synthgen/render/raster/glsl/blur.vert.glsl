void main()
{
  gl_Position = vec4(position.xy, 0.0, 1.0);
  v_middle = (0.5 * position.xy + 0.5) * viewport * view.shadow.z * view.shadow.y;
  v_texel = view.shadow.y;
}
