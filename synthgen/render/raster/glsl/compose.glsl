/* Finishes a pixel of the image: lays the supersampled parts over its colour, and darkens it by contact shading. */
vec4 compose(vec3 color, vec2 uv)
{
  vec4 parts = textureLod(supersampled, uv, 0.0);
  color = parts.rgb + min(color, 1.0) * (1.0 - parts.a);
#ifdef CONTACT_SHADING
  color *= textureLod(contact_shade, uv, 0.0).r;
#endif
  return vec4(color, 1.0);
}
