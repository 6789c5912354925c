void main()
{
  vec4 world = part.world_from_part * vec4(position * part.scale.xyz, 1.0);
  vec3 texel = (view.shadow_from_world * world).xyz;
  gl_Position = vec4(2.0 * texel.xy / viewport - 1.0, 2.0 * texel.z - 1.0, 1.0);
  v_height = world.z;
}
