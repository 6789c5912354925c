/* The three steps of contact shading, on a map of MAP_WIDTH by MAP_HEIGHT texels. contact.py explains them. */

const vec2 MAP_SIZE = vec2(MAP_WIDTH, MAP_HEIGHT);

#if defined(DEPTH)
void main()
{
  vec2 sample_index = floor(v_uv * 2.0 * u_size.xy);
  float of_parts = u_depth_buffer.x + u_depth_buffer.y * texelFetch(source, ivec2(sample_index), 0).r;
  float of_support = dot(u_support_plane.xyz, vec3(0.5 * sample_index - 0.25, 1.0));
  out_color = vec4(1.0 / max(of_parts, of_support));
}

#elif defined(OCCLUSION)
const int PAIRS = 4;
const float FLATNESS = 0.08; /* A hollow that is shallower than this is taken for the facets of a mesh. */
const float GAIN = 1.25;     /* From the mean hollowness to the share of the light that is lost. */
const mat2 SIXTEENTH_TURN = mat2(0.9239, 0.3827, -0.3827, 0.9239);

/* The sine of the angle by which the surface rises toward the camera, from the texel at `depth` to the one at `offset`
   from it, and in y the square of the distance between the two. */
vec2 rise(vec2 texel, vec2 offset, float depth, float squared_angle)
{
  float other = imageLoad(source, ivec2(texel + offset)).r;
  float height = depth - other;
  float squared_distance = height * height + other * other * squared_angle;
  /* Outside the map there is no depth, and the surface counts as falling away. */
  return vec2(other > 0.0 ? height * inversesqrt(squared_distance) : -1.0, squared_distance);
}

void main()
{
  vec2 texel = floor(v_uv * MAP_SIZE);
  float depth = imageLoad(source, ivec2(texel)).r;
  vec2 angle_of_texel = u_size.xy / (MAP_SIZE * u_contact.xy);
  float reach = min(u_contact.z / (depth * angle_of_texel.x), 0.15 * MAP_WIDTH);

  /* Each texel of a 2 x 2 block looks in other directions and to other distances. */
  vec2 odd = 2.0 * fract(0.5 * texel);
  vec2 direction = mix(vec2(1.0, 0.0), vec2(0.7071), odd.x);
  direction = mix(direction, SIXTEENTH_TURN * direction, odd.y);
  float radius = reach * (1.0 - 0.15 * odd.x - 0.25 * odd.y);

  float hollowness = 0.0;
  for (int pair = 0; pair < PAIRS; pair++) {
    vec2 offset = floor(direction * max(radius, 1.0) + 0.5);
    vec2 angle = offset * angle_of_texel;
    vec2 ahead = rise(texel, offset, depth, dot(angle, angle));
    vec2 behind = rise(texel, -offset, depth, dot(angle, angle));
    /* On any plane the two cancel, so no normal is needed. What is far in front of a surface does not shade it. */
    float squared_distance = ahead.x > behind.x ? ahead.y : behind.y;
    float squared_reach = u_contact.z * u_contact.z;
    float squared_limit = min(4.0 * squared_reach, 0.05 * squared_reach + 14.0 * depth * depth * dot(angle, angle));
    float weight = clamp(1.3 - squared_distance / squared_limit, 0.0, 1.0);
    hollowness += weight * clamp(ahead.x + behind.x - FLATNESS, 0.0, 1.2);
    direction = vec2(-direction.y, direction.x);
    radius *= 0.5;
  }
  out_color = vec4(min(hollowness * (GAIN / PAIRS), 1.0));
}

#else
void main()
{
  /* Each lookup averages a 2 x 2 block, and the two together are centred on this texel. */
  vec2 corner = 0.5 / MAP_SIZE;
  float occlusion = 0.5 * (textureLod(source, v_uv + corner, 0.0).r + textureLod(source, v_uv - corner, 0.0).r);
  out_color = vec4(sqrt(1.0 - u_contact.w * occlusion));
}
#endif
