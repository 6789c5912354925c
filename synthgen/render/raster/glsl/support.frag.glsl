/* Shades the floor or the table's top once a pixel, and lays the supersampled rest over it. */
void main()
{
  float w = 1.0 / max(v_uv.z, 1e-3);
  /* The bias keeps a floor that is seen at a slant sharp, without the cost of anisotropic filtering. */
  vec3 color = part.gain.rgb * texture(image, v_uv.xy * w, -0.6).rgb + part.offset.rgb;

  vec3 soft = texture(blurred, v_shadow * (w * to_blurred)).rgb;
  float shadow = soft.r;
#ifdef WIDE_PENUMBRA
  /* A shadow is sharp where its caster touches the support, and softens with distance. */
  float hard = texture(sharp, v_shadow * w).r;
  shadow = mix(hard, soft.r, min(0.4 + soft.g / max(soft.r, 0.004), 1.0));
#endif

  vec3 support = min(shade(color, v_unshadowed * (1.0 - 0.8 * soft.b), v_key, 1.0 - shadow), 1.0);
  vec4 rest = texture(supersampled, v_screen);
  out_color = vec4(rest.rgb + support * (1.0 - rest.a), 1.0);
}
