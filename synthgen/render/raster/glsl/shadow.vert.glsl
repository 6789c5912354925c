/* Places a caster in the shadow map. `contact` is 1 to draw only what touches the support, and otherwise 0. */
void main()
{
  vec4 world = part.world_from_part * vec4(position * part.scale.xyz, 1.0);
  vec3 texel = (view.shadow_from_world * world).xyz;
  /* For contact, the far plane is put just above the support, and clips all the rest away. */
  float depth = mix(2.0 * texel.z - 1.0, world.z / CONTACT_HEIGHT, contact);
  gl_Position = vec4(2.0 * texel.xy / viewport - 1.0, depth, 1.0);
  v_contact = contact;
  v_distance = world.z / (view.light_direction[0].z * FULLY_SOFT_DISTANCE);
}
