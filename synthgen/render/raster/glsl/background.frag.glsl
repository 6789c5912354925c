/* Stretches a photograph over the viewport. */
void main()
{
  out_color = vec4(texture(image, 0.5 * v_clip + 0.5).rgb, 1.0);
}
