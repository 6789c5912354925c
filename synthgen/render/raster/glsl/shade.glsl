/* A fragment's colour. `visibility` is the share of the key light that reaches it.
   Colours are encoded with a gamma of 2, which costs one square root. */
vec3 shade(vec3 texel, vec3 unshadowed, float visibility)
{
  vec2 key = max(v_key, 0.0);
  float highlight_root = key.y * key.y;
  vec3 color = v_gain * texel + v_offset;
  vec3 direct = v_light * (key.x * visibility);
  return sqrt(color * color * (unshadowed + direct) + direct * (highlight_root * highlight_root));
}
