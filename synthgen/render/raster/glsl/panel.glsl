/* Places a panel, and clips it to its interior or to one strip of its rim. panels.py explains why. */

/* The image's pixels from its centre, as homogeneous x, y and w. */
vec3 pixel_of(vec3 vertex)
{
  vec4 clip = view.clip_from_world * (part.world_from_part * vec4(vertex * part.scale.xyz, 1.0));
  return vec3(clip.xy * (0.5 * view.size.xy), clip.w);
}

/* Positive where `pixel` is more than INSET pixels inside the edge from a to b. It is linear in homogeneous
   coordinates, so it also holds for panels that reach behind the camera. */
float beyond_inset(vec3 pixel, vec3 a, vec3 b, vec3 inside)
{
  vec3 line = cross(a, b);
  line *= sign(dot(line, inside));
  return dot(line, pixel) - INSET * length(line.xy) * pixel.z;
}

void place_panel(vec3 point)
{
  /* Moving a point along its ray changes only its depth. */
  gl_Position = view.clip_from_world * vec4(point + (point - view.camera_position.xyz) * part.scale.w, 1.0);
  vec3 pixel = pixel_of(position);
  vec3 a = pixel_of(corner_0);
  vec3 b = pixel_of(corner_1);
  vec3 c = pixel_of(corner_2);
  vec3 d = pixel_of(corner_3);
  vec3 middle = a + b + c + d;
#ifdef RIM
  gl_ClipDistance[0] = -beyond_inset(pixel, a, b, middle);
#else
  gl_ClipDistance[0] = beyond_inset(pixel, a, b, middle);
  gl_ClipDistance[1] = beyond_inset(pixel, b, c, middle);
  gl_ClipDistance[2] = corner_2 == corner_3 ? 1.0 : beyond_inset(pixel, c, d, middle);
  gl_ClipDistance[3] = beyond_inset(pixel, d, a, middle);
#endif
}
