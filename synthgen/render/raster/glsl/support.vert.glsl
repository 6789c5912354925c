/* A grid over the viewport. Points on the support stay homogeneous, and so are linear across the screen. */
void main()
{
  gl_Position = vec4(position.xy, 0.0, 1.0);
  vec3 plane = (view.support_from_clip * vec4(position.xy, 1.0, 0.0)).xyz;
  vec2 local = (plane.xy - part.world_from_part[3].xy * plane.z) * mat2(part.world_from_part);
  v_uv = vec3(texture_uv(local, plane.z), plane.z);
  v_shadow = (view.shadow_from_world * vec4(plane.xy, 0.0, plane.z)).xy * view.shadow.y;
  v_screen = 0.5 * position.xy + 0.5;
  v_pixel = v_screen * view.size.xy;
  v_blurred = 2.0 / view.shadow.z;
  compute_lighting(vec3(0.0, 0.0, 1.0), view.camera_position.xyz * plane.z - vec3(plane.xy, 0.0));
}
