/* The share of the first light that gets here. A pixel's four samples each look at another part of it. */
float lit()
{
  vec2 corner = 4.0 * fract(0.5 * gl_FragCoord.xy) - 2.0;
  vec2 at = v_shadow.xy + view.shadow.w * (corner + 0.4 * vec2(corner.y, -corner.x)) - 0.5;
  vec2 cell = floor(at), f = at - cell;
  vec4 open = step(v_shadow.z, textureGather(shadow_depth, (cell + 1.0) * view.shadow.y));
  return mix(mix(open.w, open.z, f.x), mix(open.x, open.y, f.x), f.y);
}

void main()
{
  /* Four samples a pixel hide the step between mip levels, and one level costs half of two. */
  vec2 dx = dFdx(v_uv), dy = dFdy(v_uv);
  float footprint = max(dot(dx, dx), dot(dy, dy)) * texels_squared;
  float level = float((floatBitsToInt(max(footprint, 1.0)) >> 23) - 126 >> 1);
  vec3 color = part.gain.rgb * textureLod(image, v_uv, level).rgb + part.offset.rgb;
#ifdef OWN_LOOK
  color *= v_color;
#endif
  out_color = vec4(shade(color, v_unshadowed, v_key, lit()), 1.0);
}
