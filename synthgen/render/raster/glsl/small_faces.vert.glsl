/* Rasterizes one face for each vertex, and keeps the nearest face of each pixel in `nearest`. See small_faces.py. */

const int SUBPIXEL_BITS = 8; /* As in OpenGL's rasterizer. Integers leave no crack between faces. */
const int PIXEL = 1 << SUBPIXEL_BITS;

ivec2 to_subpixels(vec3 corner, out float inverse_depth)
{
  vec3 in_camera = (camera_from_cube * vec4(corner, 1.0)).xyz;
  inverse_depth = 1.0 / in_camera.z;
  return ivec2(roundEven(project(in_camera) * inverse_depth * float(PIXEL)));
}

/* Twice the area of the triangle that two points make with the origin. It is positive for a face that we see. */
int signed_area(ivec2 a, ivec2 b)
{
  return a.y * b.x - a.x * b.y;
}

void main()
{
  vec3 inverse_depths;
  ivec2 a = to_subpixels(position, inverse_depths.x);
  ivec2 b = to_subpixels(second, inverse_depths.y);
  ivec2 c = to_subpixels(third, inverse_depths.z);
  int area = signed_area(b - a, c - a);
  ivec2 first = max((min(a, min(b, c)) + PIXEL - 1) >> SUBPIXEL_BITS, 0);
  ivec2 last = min(max(a, max(b, c)) >> SUBPIXEL_BITS, ivec2(WIDTH, HEIGHT) - 1);
  vec3 nearness = inverse_depths * (NEAR / float(area));

  ivec2 pixel = first;
  if (area <= 0 || first.x > last.x) {
    pixel.y = last.y + 1;
  }
  while (pixel.y <= last.y) {
    ivec2 to_a = a - pixel * PIXEL;
    ivec2 to_b = b - pixel * PIXEL;
    ivec2 to_c = c - pixel * PIXEL;
    ivec3 weights = ivec3(signed_area(to_b, to_c), signed_area(to_c, to_a), signed_area(to_a, to_b));
    if ((weights.x | weights.y | weights.z) >= 0) {
      uint bits = floatBitsToUint(dot(vec3(weights), nearness)) << DROPPED_BITS;
      imageAtomicMax(nearest, pixel, (bits & ~uint(MAX_PARTS)) | uint(slot));
    }
    pixel = pixel.x < last.x ? ivec2(pixel.x + 1, pixel.y) : ivec2(first.x, pixel.y + 1);
  }
  gl_Position = vec4(0.0, 0.0, 0.0, 1.0);
}
