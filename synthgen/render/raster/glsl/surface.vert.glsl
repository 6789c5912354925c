void main()
{
  vec3 local = position * part.scale.xyz;
  vec4 world = part.world_from_part * vec4(local, 1.0);
  gl_Position = view.clip_from_world * world;
  vec3 facing = normalize(mat3(part.world_from_part) * (normal.xyz / part.scale.xyz));
  light(facing, view.eye.xyz - world.xyz);
  /* Each face takes the texture from the side that it faces most, so that nothing is smeared. */
  vec2 flat_on = normal.w < 0.5 ? local.yz : normal.w < 1.5 ? local.xz + 0.37 : local.xy + 0.71;
  v_uv = repeats(flat_on, 1.0);
#ifdef OWN_LOOK
  v_uv = uv;
  v_color = color;
#endif
#ifdef SHADOWED
  /* Looking up the shadow a little off the surface keeps it from shading itself. */
  vec3 lifted = world.xyz + facing * view.shadow.x * (1.0 + view.shadow.w);
  v_shadow = (view.shadow_from_world * vec4(lifted, 1.0)).xyz;
  v_lookup = view.shadow.wy;
  v_pixel = vec3((gl_Position.xy + gl_Position.w) * 0.5 * view.size.xy, gl_Position.w);
#endif
}
