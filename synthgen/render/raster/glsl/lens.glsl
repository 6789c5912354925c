/* Projects a point in the camera's frame with `intrinsics`, and through OpenCV's lens. The result is homogeneous:
   it is yet to be divided by the point's depth. */
vec2 project(vec3 in_camera)
{
  vec2 xy = in_camera.xy;
#ifdef DISTORTS
  /* `distortion` is (k1, k2, p1, p2). */
  vec2 tangential = distortion.wz;
  vec2 ray = xy / in_camera.z;
  float r2 = dot(ray, ray);
  float magnification = 1.0 + r2 * (distortion.x + r2 * (distortion.y + r2 * k3)) + 2.0 * dot(tangential, ray);
  xy = (ray * magnification + tangential * r2) * in_camera.z;
#endif
  return xy * intrinsics.xy + in_camera.z * intrinsics.zw;
}
