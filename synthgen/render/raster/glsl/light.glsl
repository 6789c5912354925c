/* Light is summed linearly, and as much of it as possible at the vertices: on a CPU, pixels cost the most. */

/* The ambient light, which is brighter from one side, and all lights but the first. None of them casts shadows. */
vec3 unshadowed_light(vec3 normal)
{
  vec3 light = view.ambient.rgb * (0.7 + 0.3 * dot(normal, view.ambient_direction.xyz));
#if LIGHTS > 1
  light += view.light_color[1].rgb * max(dot(normal, view.light_direction[1].xyz), 0.0);
#endif
#if LIGHTS > 2
  light += view.light_color[2].rgb * max(dot(normal, view.light_direction[2].xyz), 0.0);
#endif
#if LIGHTS > 3
  light += view.light_color[3].rgb * max(dot(normal, view.light_direction[3].xyz), 0.0);
#endif
  return light;
}

/* Sets all the varyings that shade.glsl and atlas.glsl read. The first light is the key light. */
void compute_lighting(vec3 normal, vec3 to_camera)
{
  /* The cosine to the first light, and the highlight's fourth root: (1 - n (1 - c) / 4)^4 is nearly Blinn's c^n. */
  vec3 halfway = normalize(normalize(to_camera) + view.light_direction[0].xyz);
  float root = 1.0 - 0.25 * part.offset.w * (1.0 - dot(normal, halfway));
  v_key = vec2(dot(normal, view.light_direction[0].xyz), root * part.gain.w);
  v_unshadowed = unshadowed_light(normal);
  v_light = view.light_color[0].rgb;
  v_gain = part.gain.rgb;
  v_offset = part.offset.rgb;
  v_atlas = atlas;
}

/* From metres on a surface to repeats of its texture. Both are homogeneous, with the same w. */
vec2 texture_uv(vec2 metres, float w)
{
  return vec2(dot(part.uv_matrix.xy, metres), dot(part.uv_matrix.zw, metres)) + part.uv_shift.xy * w;
}
