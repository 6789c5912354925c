/* The light at a point, and the colour of a matt surface in it. This runs for each vertex or for each fragment.

   Light is summed linearly. Colours are encoded with a gamma of 2, which costs one square root. The first light is
   the key light, and the only one that casts shadows. LIGHT_0 to LIGHT_3 are the kinds of the lights there are. */

#define DISTANT 1
#define POINT 2
#define AREA 3

/* Returns the direction toward a light, and in w its strength here as a share of that at the focus. */
vec4 incidence(int kind, vec4 direction, vec3 point)
{
  if (kind == DISTANT) {
    return vec4(direction.xyz, 1.0);
  }
  vec3 to_light = (u_focus.xyz + direction.xyz * direction.w) - point;
  float nearness = inversesqrt(dot(to_light, to_light) + 1e-12);
  to_light *= nearness;
  float falloff = direction.w * nearness;
  float facing = kind == AREA ? max(dot(to_light, direction.xyz), 0.0) : 1.0;
  return vec4(to_light, falloff * falloff * facing);
}

float irradiance(vec4 incident, vec3 normal)
{
  return incident.w * max(dot(normal, incident.xyz), 0.0);
}

/* The ambient light, which is brighter from one side, and all lights but the first. */
vec3 unshadowed_light(vec3 point, vec3 normal)
{
  vec3 light = u_ambient.rgb * (0.7 + 0.3 * dot(normal, u_ambient_direction.xyz));
#ifdef LIGHT_1
  light += u_light_color_1.rgb * irradiance(incidence(LIGHT_1, u_light_direction_1, point), normal);
#endif
#ifdef LIGHT_2
  light += u_light_color_2.rgb * irradiance(incidence(LIGHT_2, u_light_direction_2, point), normal);
#endif
#ifdef LIGHT_3
  light += u_light_color_3.rgb * irradiance(incidence(LIGHT_3, u_light_direction_3, point), normal);
#endif
  return light;
}

/* The share of the key light's colour that falls on the surface, and the fourth root of its highlight. Either may be
   negative, so that it can be interpolated. (1 - n (1 - c^2) / 8)^4 is nearly Blinn's c^n. */
vec2 key_light(vec3 point, vec3 normal)
{
  vec4 incident = incidence(LIGHT_0, u_light_direction_0, point);
  vec3 halfway = normalize(u_camera_position.xyz - point) + incident.xyz;
  float along = dot(normal, halfway);
  float root = 1.0 - 0.125 * u_offset.w * (1.0 - along * abs(along) / dot(halfway, halfway));
  return vec2(dot(normal, incident.xyz) * incident.w, root * u_gain.w);
}

vec3 shade_matt(vec3 color, vec3 unshadowed, vec2 key, float key_visibility)
{
  key = max(key, 0.0);
  float highlight_root = key.y * key.y;
  vec3 direct = u_light_color_0.rgb * (key.x * key_visibility);
  return sqrt(color * color * (unshadowed + direct) + direct * (highlight_root * highlight_root));
}

vec3 tinted(vec3 texel)
{
  return u_gain.rgb * texel + u_offset.rgb;
}
