/* Reads the key light's shadow map. */

/* A point in the map: texels in x and y, and the depth. A lamp's map is in perspective, and a sun's is not. */
vec4 shadow_position(vec3 point)
{
  vec4 world = vec4(point, 1.0);
  float w = LIGHT_0 == DISTANT ? 1.0 : dot(u_shadow_w, world);
  return vec4(dot(u_shadow_x, world), dot(u_shadow_y, world), dot(u_shadow_z, world), w);
}

vec3 shadow_texel(vec4 position)
{
  return LIGHT_0 == DISTANT ? position.xyz : position.xyz / max(position.w, 1e-3);
}

#ifdef PART_SHADOWS
/* Looking up the shadow a little off the surface keeps it from shading itself. */
vec4 lifted_shadow_position(vec3 point, vec3 normal)
{
  return shadow_position(point + normal * (u_shadow.x * (1.0 + u_shadow.w)));
}

/* Whether the key light reaches the texel at `offset`, as 0 or 1. It is far quicker than `lit_share`. */
float is_lit(vec3 texel, vec2 offset)
{
  vec4 caster = imageLoad(nearness, ivec2(texel.xy + offset));
  return step(caster.g + caster.a / 255.0, max(1.0 - texel.z, 0.0));
}

/* Compares with the four depths nearest to `offset`, and interpolates the results. */
float lit_share(vec3 texel, vec2 offset)
{
  vec2 lookup = texel.xy + offset - 0.5;
  vec2 cell = floor(lookup);
  vec2 f = lookup - cell;
  vec4 lit = step(min(texel.z, 1.0), textureGather(shadow_depth, (cell + 1.0) * u_shadow.y));
  return mix(mix(lit.w, lit.z, f.x), mix(lit.x, lit.y, f.x), f.y);
}

/* The share of the key light that reaches a vertex. */
float smooth_lit_share(vec3 point, vec3 normal)
{
  vec3 texel = shadow_texel(lifted_shadow_position(point, normal));
  vec2 offset = u_shadow.w * vec2(1.1, 0.7);
  return 0.5 * (lit_share(texel, offset) + lit_share(texel, -offset));
}
#endif

#ifdef SUPPORT_SHADOWS
const float CONTACT_DARKENING = 0.8; /* the share of the unshadowed light that is lost where something stands */
const float MIN_SOFTNESS = 0.4;      /* the blurred map's share in a shadow, even right at its caster */

/* The shares of the key light and of all other light that reach a point on the support. Every caster is above it, so
   it needs no depths, and its shadows can be blurred. shadow.frag.glsl says what the channels hold. */
vec2 support_visibility(vec3 point)
{
  vec3 texel = shadow_texel(shadow_position(vec3(point.xy, 0.0)));
  vec2 uv = texel.xy * u_shadow.y;
  vec3 soft = textureLod(blurred, uv * (2.0 / u_shadow.z), 0.0).rgb;
  float shadow = soft.r;
#  ifdef WIDE_PENUMBRA
  /* A shadow is sharp where its caster touches the support, and softens with distance. */
  float hard = textureLod(sharp, uv, 0.0).r;
  float caster_depth = 1.0 - soft.g / max(soft.r, 0.004); /* 0.004 is one step of an 8-bit channel. */
  float caster_distance = max(texel.z - caster_depth, 0.0) * u_caster.x;
  shadow = mix(hard, soft.r, min(MIN_SOFTNESS + caster_distance, 1.0));
#  endif
  return vec2(1.0 - shadow, 1.0 - CONTACT_DARKENING * soft.b);
}
#endif
