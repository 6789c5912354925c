/* A box filter twice as wide as the texel that it writes, from taps that each average four texels. */
void main()
{
  int taps = int(view.shadow.z);
  vec2 first = gl_FragCoord.xy * view.shadow.z - view.shadow.z + 1.0;
  vec3 sum = vec3(0.0);
  for (int y = 0; y < taps; y++) {
    for (int x = 0; x < taps; x++) {
      sum += textureLod(sharp, (first + 2.0 * vec2(x, y)) * view.shadow.y, 0.0).rgb;
    }
  }
  out_color = vec4(sum / float(taps * taps), 1.0);
}
