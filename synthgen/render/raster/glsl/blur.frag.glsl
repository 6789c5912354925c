/* A box filter twice as wide as the texel that it writes, from taps that each average four texels. */
void main()
{
  vec3 sum = vec3(0.0);
  for (int y = 1 - TAPS; y < TAPS; y += 2) {
    for (int x = 1 - TAPS; x < TAPS; x += 2) {
      sum += texture(sharp, v_centre + vec2(x, y) * v_texel).rgb;
    }
  }
  out_color = vec4(sum / float(TAPS * TAPS), 1.0);
}
