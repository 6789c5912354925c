/* Places a caster in the shadow map. With CONTACT, only what touches the support is drawn. */
void main()
{
  gl_Position = part.shadow_clip_from_shape * vec4(position, 1.0);
#ifdef CONTACT
  /* The far plane is put just above the support, and clips all the rest away. */
  gl_Position.z = dot(part.height, vec4(position, 1.0)) * view.caster.y * gl_Position.w;
#endif
}
