/* Shades the floor or the table's top once a pixel, and lays the supersampled rest over it. */
void main()
{
  float w = 1.0 / max(v_uv.z, 1e-3);
  /* Neighbouring pixels change level at different places, which hides the step for half the cost of a blend. The
     levels err on the fine side, which keeps a floor that is seen at a slant sharp. */
  vec2 odd = fract(0.5 * v_pixel);
  vec3 texel = bilinear(v_uv.xy * w, 0.5 + 0.5 * fract(odd.x + 1.5 * odd.y));

  vec3 soft = texture(blurred, v_shadow * (w * v_blurred)).rgb;
  float shadow = soft.r;
#ifdef WIDE_PENUMBRA
  /* A shadow is sharp where its caster touches the support, and softens with distance. */
  float hard = texture(sharp, v_shadow * w).r;
  shadow = mix(hard, soft.r, min(0.4 + soft.g / max(soft.r, 0.004), 1.0));
#endif

  vec3 support = min(shade(texel, v_unshadowed * (1.0 - 0.8 * soft.b), 1.0 - shadow), 1.0);
  vec4 rest = texture(supersampled, v_screen);
  out_color = vec4(rest.rgb + support * (1.0 - rest.a), 1.0);
}
