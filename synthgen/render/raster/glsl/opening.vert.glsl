/* The support, a hair lower than it is so that what lies flat on it stays in front. */
void main()
{
  gl_Position = view.clip_from_world * part.world_from_part * vec4(position * part.scale.xyz - vec3(0, 0, 2e-4), 1.0);
}
