/* Shades one of a pixel's four samples of a part. */

const float MAX_TEXEL_SIZE = 1.25; /* Texels are from 0.6 to 1.25 samples wide. */

/* The share of the first light that gets here. A pixel's four samples each look at another piece of that light. */
float key_visibility()
{
#ifdef SHADOWED
  if (v_key.x <= 0.0) {
    return 0.0;
  }
  /* The sample's corner of its pixel, as -1 or 1 on each axis. The four lookups form a rotated square. */
  vec2 corner = 4.0 * fract(v_pixel.xy / v_pixel.z) - 2.0;
  vec2 lookup = v_shadow.xy + v_lookup.x * (corner + 0.4 * vec2(corner.y, -corner.x)) - 0.5;
  /* Compare with the four nearest depths, and interpolate the results. */
  vec2 cell = floor(lookup);
  vec2 f = lookup - cell;
  vec4 lit = step(v_shadow.z, textureGather(shadow_depth, (cell + 1.0) * v_lookup.y));
  return mix(mix(lit.w, lit.z, f.x), mix(lit.x, lit.y, f.x), f.y);
#else
  return 1.0;
#endif
}

void main()
{
  /* Four samples a pixel hide the step between mip levels, and unless it is magnified, that between texels too. */
#ifdef MAGNIFIED
  vec3 texel = sample_bilinear(v_uv, MAX_TEXEL_SIZE);
#else
  vec3 texel = sample_nearest(v_uv, MAX_TEXEL_SIZE);
#endif
#ifdef MODEL_LOOK
  texel *= v_color;
#endif
  out_color = vec4(shade(texel, v_unshadowed, key_visibility()), 1.0);
}
