/* Places a part's exact mesh for the geometry buffers. */
void main()
{
  vec4 world = part.world_from_part * vec4(position * part.scale.xyz, 1.0);
  gl_Position = view.clip_from_world * world;
  v_id = part.scale.w;
  v_in_camera = (view.camera_from_world * world).xyz;
  v_coords = (position - part.bounds_low.xyz) * part.inverse_extent.xyz;
#ifdef SURFACE_BUFFERS
  v_normal = mat3(view.camera_from_world) * mat3(part.world_from_part) * (normal / part.scale.xyz);
#endif
}
