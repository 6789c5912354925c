void main()
{
  out_color = vec4(textureLod(image, vec2(0.499, -0.499) * v_clip + 0.5, 0.0).rgb, 1.0);
}
