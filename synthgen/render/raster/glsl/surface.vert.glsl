/* Places and lights a part, and finds its coordinates in its texture and in the shadow map. */
void main()
{
  vec3 local = position * part.scale.xyz;
  vec4 world = part.world_from_part * vec4(local, 1.0);
  gl_Position = view.clip_from_world * world;
  vec3 world_normal = normalize(mat3(part.world_from_part) * (normal.xyz / part.scale.xyz));
  compute_lighting(world_normal, view.camera_position.xyz - world.xyz);
  /* Each face takes the texture from the side that it faces most, so that nothing is smeared. normal.w is that
     side's axis. The offsets, in metres, are arbitrary, and keep the sides from mirroring one another. */
  vec2 projected = local.xy + 0.71;
  projected = normal.w < 1.5 ? local.xz + 0.37 : projected;
  projected = normal.w < 0.5 ? local.yz : projected;
  v_uv = texture_uv(projected, 1.0);
#ifdef MODEL_LOOK
  v_uv = uv;
  v_color = color;
#endif
#ifdef SHADOWED
  /* Looking up the shadow a little off the surface keeps it from shading itself. */
  vec3 lifted = world.xyz + world_normal * view.shadow.x * (1.0 + view.shadow.w);
  v_shadow = (view.shadow_from_world * vec4(lifted, 1.0)).xyz;
  v_lookup = view.shadow.wy;
  v_pixel = vec3((gl_Position.xy + gl_Position.w) * 0.5 * view.size.xy, gl_Position.w);
#endif
}
