/* The colour of a surface that mirrors its surroundings: glTF's metallic and roughness model.

   u_finish is the metallic share, the roughness, a non-metal's reflectance, and the strength of the normal map.
   u_ground is the radiance of what lies below the horizon, and in w the sine of that horizon's elevation. */

/* Only the key light casts shadows, so a metal would mirror too much. This keeps its bright faces from burning out. */
const float GLARE_LOSS = 0.15;

/* The share of a light's colour that GGX's microfacets send toward the camera, with Kelemen's masking. */
float glint(vec4 incident, float diameter, vec3 normal, vec3 to_camera, float alpha)
{
  float alpha_squared = alpha * alpha + diameter * diameter / 16.0; /* A wide light spreads like a rougher surface. */
  vec3 halfway = incident.xyz + to_camera;
  float length_squared = dot(halfway, halfway);
  float along = dot(normal, halfway);
  float spread = along * along * (alpha_squared - 1.0) + length_squared;
  return irradiance(incident, normal) * alpha_squared * length_squared / (spread * spread + 1e-12);
}

/* The radiance from a direction, blurred as by this roughness. environment.py explains the texture. */
vec3 surroundings(vec3 direction, float roughness)
{
  vec2 turned = direction.xy * mat2(u_ambient.w, -u_ambient_direction.w, u_ambient_direction.w, u_ambient.w);
  vec2 in_tile = 0.5 + turned * (0.5 / (SKY_EXTENT * (1.0 + abs(direction.z))));
  float tile = floor(clamp(roughness, 0.0, 0.999) * SKY_TILES);
#ifdef SURFACE_MAP
  /* A map's grain hides the steps between texels. */
  vec3 encoded = imageLoad(sky, ivec2(vec2(in_tile.x, in_tile.y + tile) * SKY_SIDE)).rgb;
#else
  vec3 encoded = textureLod(sky, vec2(in_tile.x, (in_tile.y + tile) / SKY_TILES), 0.0).rgb;
#endif
  vec3 above = encoded * encoded * (SKY_WHITE * u_ambient.rgb);
  /* Steeply down, a surface mirrors the ground at its own foot, which is in its shade. */
  vec3 below = u_ground.rgb * (0.9 + 0.5 * min(direction.z, 0.0));
  /* The lobe has a long tail, so a little of the sky shows far below the horizon. */
  float elevation = direction.z - u_ground.w;
  return mix(below, above, 0.5 + 0.5 * elevation / (abs(elevation) + 0.02 + 1.5 * roughness * roughness));
}

#define GLINT(kind, direction, color) \
  (color.rgb * glint(incidence(kind, direction, point), color.w, normal, to_camera, alpha))

/* `visibility` is the share of the key light that arrives, and the share of all other light. */
vec3 shade_reflective(vec3 color, vec3 point, vec3 normal, vec2 visibility, float metallic, float roughness)
{
  vec3 to_camera = normalize(u_camera_position.xyz - point);
  float facing = dot(normal, to_camera);
  float alpha = roughness * roughness;

  vec3 mirrored = surroundings(2.0 * facing * normal - to_camera, roughness) * visibility.y;
  vec3 glints = GLINT(LIGHT_0, u_light_direction_0, u_light_color_0) * visibility.x;
#ifdef LIGHT_1
  glints += GLINT(LIGHT_1, u_light_direction_1, u_light_color_1);
#endif
#ifdef LIGHT_2
  glints += GLINT(LIGHT_2, u_light_direction_2, u_light_color_2);
#endif
#ifdef LIGHT_3
  glints += GLINT(LIGHT_3, u_light_direction_3, u_light_color_3);
#endif

  vec3 albedo = min(color * color, 1.0);
  vec3 reflectance = mix(vec3(u_finish.z), albedo, metallic);
  /* Schlick's rise toward grazing angles, which roughness dulls. A surface that reflects nothing has none. */
  float grazing = 1.0 - clamp(facing, 0.0, 1.0);
  float grazing_squared = grazing * grazing;
  float fresnel = grazing_squared * grazing_squared * grazing * (1.0 - roughness) * min(50.0 * reflectance.g, 1.0);
  vec3 specular = glints + mirrored;
  specular /= 1.0 + GLARE_LOSS * metallic * specular.g;
  vec3 radiance = reflectance * specular + (1.0 - reflectance) * mirrored * fresnel;
#ifndef ALL_METAL
  vec3 diffuse = unshadowed_light(point, normal) * visibility.y;
  diffuse += u_light_color_0.rgb * irradiance(incidence(LIGHT_0, u_light_direction_0, point), normal) * visibility.x;
  radiance += albedo * (1.0 - metallic) * diffuse;
#endif
  return sqrt(radiance);
}
