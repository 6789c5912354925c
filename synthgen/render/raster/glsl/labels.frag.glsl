/* Writes the geometry buffers. Normals are turned toward the camera. */
void main()
{
  out_label = vec2(v_id, v_in_camera.z);
#ifdef SURFACE_BUFFERS
  out_normal = vec4(normalize(v_normal) * (dot(v_normal, v_in_camera) > 0.0 ? -1.0 : 1.0), 0.0);
  out_coords = vec4(v_coords, 0.0);
#endif
}
