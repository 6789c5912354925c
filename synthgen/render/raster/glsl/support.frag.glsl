/* Shades the floor or the table's top once a pixel, and lays the supersampled parts over it. */
const float CONTACT_DARKENING = 0.8; /* the share of the unshadowed light that is lost where something stands */
const float MIN_SOFTNESS = 0.4;      /* the blurred map's share in a shadow, even right at its caster */

void main()
{
  float w = 1.0 / max(v_uv.z, 1e-3);
  /* Neighbouring pixels change level at different places, which hides the step for half the cost of a blend. The
     levels err on the fine side, which keeps a floor that is seen at a slant sharp. */
  vec2 odd = fract(0.5 * v_pixel);
  vec3 texel = sample_bilinear(v_uv.xy * w, 0.5 + 0.5 * fract(odd.x + 1.5 * odd.y));

  /* shadow.frag.glsl says what the channels hold. */
  vec3 soft = texture(blurred, v_shadow * (w * v_blurred)).rgb;
  float shadow = soft.r;
#ifdef WIDE_PENUMBRA
  /* A shadow is sharp where its caster touches the support, and softens with distance. */
  float hard = texture(sharp, v_shadow * w).r;
  float caster_distance = soft.g / max(soft.r, 0.004); /* 0.004 is one step of an 8-bit channel. */
  shadow = mix(hard, soft.r, min(MIN_SOFTNESS + caster_distance, 1.0));
#endif

  vec3 support = min(shade(texel, v_unshadowed * (1.0 - CONTACT_DARKENING * soft.b), 1.0 - shadow), 1.0);
  vec4 parts = texture(supersampled, v_screen);
  out_color = vec4(parts.rgb + support * (1.0 - parts.a), 1.0);
}
