const float REACH = 1.25; /* texels are from 0.6 to 1.25 samples wide */

/* The share of the first light that gets here. A pixel's four samples each look at another part of it. */
float lit()
{
#ifdef SHADOWED
  if (v_key.x <= 0.0) {
    return 0.0;
  }
  vec2 corner = 4.0 * fract(v_pixel.xy / v_pixel.z) - 2.0;
  vec2 at = v_shadow.xy + v_lookup.x * (corner + 0.4 * vec2(corner.y, -corner.x)) - 0.5;
  vec2 cell = floor(at), f = at - cell;
  vec4 open = step(v_shadow.z, textureGather(shadow_depth, (cell + 1.0) * v_lookup.y));
  return mix(mix(open.w, open.z, f.x), mix(open.x, open.y, f.x), f.y);
#else
  return 1.0;
#endif
}

void main()
{
  /* Four samples a pixel hide the step between mip levels, and unless it is magnified, that between texels too. */
#ifdef MAGNIFIED
  vec3 texel = bilinear(v_uv, REACH);
#else
  vec3 texel = nearest(v_uv, REACH);
#endif
#ifdef OWN_LOOK
  texel *= v_color;
#endif
  out_color = vec4(shade(texel, v_unshadowed, lit()), 1.0);
}
