/* Colours are encoded with a gamma of 2, which costs one square root. */
vec3 shade(vec3 texel, vec3 unshadowed, float lit)
{
  vec2 key = max(v_key, 0.0);
  float highlight = key.y * key.y;
  vec3 color = v_gain * texel + v_offset, direct = v_light * (key.x * lit);
  return sqrt(color * color * (unshadowed + direct) + direct * (highlight * highlight));
}
