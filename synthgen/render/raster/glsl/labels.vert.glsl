/* Places a part's exact mesh for the geometry buffers. */
void main()
{
  vec3 in_camera = (camera_from_cube * vec4(position, 1.0)).xyz;
  float depth = in_camera.z;
  /* The far plane lies at infinity. */
  gl_Position = vec4(project(in_camera), depth - 2.0 * near_plane, depth);

#ifdef COORDS
  v_coords = position;
#endif
#ifdef NORMALS
  /* The matrix's columns are square to one another, so its inverse transpose has each over its squared length. */
  mat3 axes = mat3(camera_from_cube);
  vec3 squared_lengths = vec3(dot(axes[0], axes[0]), dot(axes[1], axes[1]), dot(axes[2], axes[2]));
  vec3 turned = normalize(axes * (normal / squared_lengths));
  v_normal = dot(turned, in_camera) > 0.0 ? -turned : turned;
#endif
}
